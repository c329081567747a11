#include <map>

#include "ir/infer.h"
#include "pipeline/pass.h"

namespace graphmill::passes {
namespace {

/// The one symbol that a size depends on, if it has no bounds but those that every size has.
std::optional<Symbol> open_symbol_of(const Dim& size) {
  std::map<std::string, Symbol> symbols;
  size.substitute([&](const Symbol& symbol) { return Dim(symbols[symbol.name] = symbol); });
  if (symbols.size() != 1) return std::nullopt;
  const Symbol& symbol = symbols.begin()->second;
  return symbol.is_local || symbol.is_bounded() ? std::nullopt : std::optional(symbol);
}

/// A value of `symbol` below which `size` is sure to be negative, found by bisection.
int64_t least_value(const Symbol& symbol, const Dim& size) {
  const auto is_too_small = [&](int64_t most) {
    Dim narrowed(Symbol{symbol.name, symbol.min, most});
    return surely_at_most(size.substitute([&](const Symbol&) { return narrowed; }), -1);
  };
  if (!is_too_small(symbol.min) || is_too_small(symbol.max - 1)) return symbol.min;
  return *std::ranges::partition_point(std::views::iota(symbol.min, symbol.max), is_too_small);
}

bool raise_bounds(Program& program, const Settings&, const Context&) {
  std::map<std::string, Symbol> raised;
  for (const Op& op : program.body()) {  // an op in a block may never run
    for (const Value* result : op.results()) {
      for (const Dim& size : result->type().is_tensor() && result->type().has_rank() ? result->shape() : Shape()) {
        std::optional<Symbol> symbol = size.bounds().min < 0 ? open_symbol_of(size) : std::nullopt;
        if (!symbol) continue;
        if (raised.contains(symbol->name)) symbol = raised[symbol->name];
        const int64_t least = least_value(*symbol, size);
        if (least > symbol->min) raised[symbol->name] = {symbol->name, least};
      }
    }
  }
  if (raised.empty()) return false;
  for (Value* input : program.inputs()) {
    input->set_type(input->type().map_dims([&](const Dim& size) {
      return size.symbol() && raised.contains(size.symbol()->name) ? Dim(raised[size.symbol()->name]) : size;
    }));
  }
  reinfer(program);
  return true;
}

}  // namespace

/// x: [n]; y = conv(x): [n - 4]  =>  n is at least 4
///
/// No tensor has a negative size. Without knowing that, sizes such as max(n - 4, 0) would not be seen to equal n - 4.
Pass raise_least_sizes() {
  return {"raise_least_sizes",
          "Gives a dimension without bounds the least size at which no tensor's size would be negative.",
          {},
          raise_bounds};
}

}  // namespace graphmill::passes
