#include "backends/coreml/dimensions.h"

#include "support/text.h"

namespace graphmill::to_coreml {
namespace {

void substitute(Value& value, const std::function<Dim(const Symbol&)>& replacement) {
  const auto change = [&](const Dim& dim) { return dim.substitute(replacement); };
  value.set_type(value.type().map_dims(change),
                 value.has_symbolic_elements() ? std::optional(map(value.elements(), change)) : std::nullopt);
}

Texts names_of(const std::vector<Symbol>& symbols) {
  return map(symbols, [](const Symbol& symbol) { return printable(symbol.name); });
}

bool has_list(const Symbol& symbol) { return !symbol.sizes.empty(); }

/// Every combination of the listed sizes. From iOS18 on, several inputs pair their shapes by position.
std::vector<Sizes> combinations(const Program& program, const std::vector<Symbol>& symbols, Target target) {
  constexpr std::size_t most_shapes = 128;
  const auto flexible = std::ranges::count_if(program.inputs(), [](const Value* x) { return !x->type().is_fixed(); });
  require(flexible == 1 || target >= Target::IOS18,
          "lists of sizes on {} inputs need --target iOS18; on {}, give a range such as --dim {}={}..{}", flexible,
          target, printable(symbols[0].name), symbols[0].min, symbols[0].max);
  std::vector<Sizes> all(1);
  for (const Symbol& symbol : symbols) {
    require(all.size() * symbol.sizes.size() <= most_shapes,
            "the lists of sizes make more than the {} shapes that Core ML allows; give ranges in their place",
            most_shapes);
    for (Sizes sizes : std::exchange(all, {})) {
      for (const int64_t size : symbol.sizes) {
        sizes[symbol.name] = size;
        all.push_back(sizes);
      }
    }
  }
  return all;
}

}  // namespace

bool bound_dimensions(Program& program, const Log& log) {
  std::vector<Symbol> open = program.symbols();
  std::erase_if(open, std::mem_fn(&Symbol::is_bounded));
  if (open.empty()) return false;
  log.warn("{} may be from 1 to {}; choose a size, a range or a list with --dim {}=1..512",
           fmt::join(names_of(open), ", "), default_largest_size, printable(open[0].name));
  const auto bounded = [](Symbol symbol) {
    if (symbol.is_local || symbol.is_bounded()) return Dim(symbol);
    symbol.min = std::max<int64_t>(symbol.min, 1);
    symbol.max = std::max(symbol.min, default_largest_size);
    return Dim(symbol);
  };
  for (Value* input : program.inputs()) substitute(*input, bounded);
  program.body().walk([&](const Op& op) {
    for (Value* result : op.results()) substitute(*result, bounded);
    for (const auto& block : op.blocks()) {
      for (Value* input : block->inputs()) substitute(*input, bounded);
    }
  });
  return true;
}

Flexibility flexibility_of(const Program& program, Target target, const Log& log) {
  Flexibility flexibility;
  const std::vector<Symbol> symbols = program.symbols();
  if (symbols.empty()) return flexibility;
  if (std::ranges::all_of(symbols, has_list)) {
    flexibility.listed = combinations(program, symbols, target);
  } else if (std::ranges::any_of(symbols, has_list)) {
    log.warn("Core ML cannot mix lists of sizes with ranges, so each list becomes the range that spans it");
  }
  for (const Symbol& symbol : symbols) flexibility.usual[symbol.name] = nearest_allowed(symbol, 1);
  if (const std::optional<Sizes> runnable = runnable_sizes(program, symbols, flexibility.usual)) {
    flexibility.usual = *runnable;
  } else {
    log.warn(
        "no sizes of {} were found at which the model runs, and Core ML may reject the smallest as its default; "
        "start the ranges at sizes that fit together",
        fmt::join(names_of(symbols), ", "));
  }
  return flexibility;
}

Ints shape_at(const Shape& shape, const Sizes& sizes) {
  return map(shape, [&](const Dim& size) { return evaluated(size, sizes).value(); });
}

}  // namespace graphmill::to_coreml
