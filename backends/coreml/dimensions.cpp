#include "backends/coreml/dimensions.h"

#include <ranges>

#include "backends/coreml/size_probe.h"
#include "ir/infer.h"
#include "ops/layout.h"
#include "support/brief_log.h"
#include "support/text.h"

namespace graphmill::to_coreml {
namespace {

Texts names_of(const std::vector<Symbol>& symbols) {
  return map(symbols, [](const Symbol& symbol) { return printable(symbol.name); });
}

bool has_list(const Symbol& symbol) { return !symbol.sizes.empty(); }

/// The least size at which Core ML's own `pad` can do each reflection along an axis of this size.
int64_t room_to_pad(const Program& program, const Symbol& symbol) {
  int64_t least = 1;
  for (const Op& op : program.body()) {
    if (!op.is(ops::pad) || op.text("mode") != "reflect" || !op.is_constant("pad") || !op.type().has_rank()) continue;
    for (std::size_t i = 0; const int64_t amount : op.ints("pad")) {
      if (op.shape()[i++ / 2] == Dim(symbol)) least = std::max(least, std::min(amount, default_largest_size / 2) + 1);
    }
  }
  return least;
}

Symbol between(const Symbol& symbol, int64_t min, int64_t max) { return {symbol.name, min, max}; }

std::vector<Symbol> fixed_at(const std::vector<Symbol>& symbols, const std::function<int64_t(const Symbol&)>& size) {
  return map(symbols, [&](const Symbol& symbol) { return between(symbol, size(symbol), size(symbol)); });
}

/// The most sizes, below `count`, that `fail` is found to hold for. It is asked of 1 first, since that is rare.
int64_t most_that_fail(int64_t count, const std::function<bool(int64_t)>& fail) {
  if (!fail(1) || fail(count)) return 0;
  const auto numbers = std::views::iota(int64_t{2}, count + 1);
  return *std::ranges::partition_point(numbers, fail) - 1;
}

/// `symbol` without that many of its smallest and of its largest sizes. It stays as it is if none would be left.
Symbol trimmed(const Symbol& symbol, int64_t smallest, int64_t largest) {
  Symbol rest = symbol;
  rest.min += smallest;
  rest.max -= largest;
  std::erase_if(rest.sizes, [&](int64_t size) { return size < rest.min || size > rest.max; });
  if (rest.min > rest.max || has_list(rest) != has_list(symbol)) return symbol;
  if (has_list(rest)) {
    rest.min = std::ranges::min(rest.sizes);
    rest.max = std::ranges::max(rest.sizes);
  }
  if (rest.usual) rest.usual = nearest_allowed(rest, *rest.usual);
  return rest;
}

bool is_listed(const Program& program, const Sizes& sizes) {
  return std::ranges::any_of(program.listed_sizes, [&](const Sizes& listed) {
    return std::ranges::all_of(
        listed, [&](const auto& size) { return !sizes.contains(size.first) || sizes.at(size.first) == size.second; });
  });
}

/// The combinations of the listed sizes at which the model may run. From iOS18 on, several inputs pair their shapes by
/// position.
std::vector<Sizes> combinations(const Program& program, const std::vector<Symbol>& symbols, Target target,
                                const Log& log) {
  constexpr std::size_t most_shapes = 128;
  constexpr std::size_t most_to_try = 1 << 13;
  const auto flexible = std::ranges::count_if(program.inputs(), [](const Value* x) { return !x->type().is_fixed(); });
  require(flexible == 1 || target >= Target::IOS18,
          "lists of sizes on {} inputs need {}--target iOS18; on {}, give a range such as --dim {}={}..{}", flexible,
          is_network(target) ? "--to program " : "", target, printable(symbols[0].name), symbols[0].min,
          symbols[0].max);
  const auto require_few = [&](bool are_few) {
    require(are_few, "the lists of sizes make more than the {} shapes that Core ML allows; give ranges in their place",
            most_shapes);
  };
  std::vector<Sizes> all(1);
  for (const Symbol& symbol : symbols) {
    require_few(all.size() * symbol.sizes.size() <= most_to_try);
    for (Sizes sizes : std::exchange(all, {})) {
      for (const int64_t size : symbol.sizes) {
        sizes[symbol.name] = size;
        all.push_back(sizes);
      }
    }
  }
  SizeProbe probe(program);
  // `runnable_sizes` sees more, since it computes indices, but it also minds the branches that are not taken.
  bool has_blocks = false;
  program.body().walk([&](const Op& op) { has_blocks |= !op.blocks().empty(); });
  std::vector<Sizes> running;
  if (!program.listed_sizes.empty()) std::erase_if(all, [&](const Sizes& sizes) { return !is_listed(program, sizes); });
  for (const Sizes& sizes : all) {
    const std::vector<Symbol> held = fixed_at(symbols, [&](const Symbol& symbol) { return sizes.at(symbol.name); });
    if (has_blocks ? !probe.surely_fails(held) : runnable_sizes(program, held, sizes).has_value())
      running.push_back(sizes);
    require_few(running.size() <= most_shapes);
  }
  require(!running.empty(), "the model runs at no combination of the listed sizes of {}; list some that fit together",
          fmt::join(names_of(symbols), ", "));
  if (running.size() < all.size()) {
    log.info("the package lists {} of the {} combinations of sizes, since the model cannot run at the others",
             running.size(), all.size());
  }
  return running;
}

/// Sizes at which the model runs: those that the user chose, if it can, and otherwise the smallest.
Sizes usual_sizes(const Program& program, const std::vector<Symbol>& symbols, const Log& log) {
  Sizes wanted;
  for (const Symbol& symbol : symbols) wanted[symbol.name] = nearest_allowed(symbol, symbol.usual.value_or(1));
  const std::vector<Symbol> held = map(symbols, [&](const Symbol& symbol) {
    return symbol.usual ? between(symbol, wanted[symbol.name], wanted[symbol.name]) : symbol;
  });
  if (const std::optional<Sizes> sizes = runnable_sizes(program, held, wanted)) return *sizes;
  const bool is_chosen = std::ranges::any_of(symbols, [](const Symbol& symbol) { return symbol.usual.has_value(); });
  if (const std::optional<Sizes> sizes = is_chosen ? runnable_sizes(program, symbols, wanted) : std::nullopt) {
    log.warn("the model cannot run at the default sizes that were chosen, so the package has others");
    return *sizes;
  }
  log.warn(
      "no sizes of {} were found at which the model runs, and Core ML may reject the smallest as its default; "
      "start the ranges at sizes that fit together",
      fmt::join(names_of(symbols), ", "));
  return wanted;
}

}  // namespace

bool bound_dimensions(Program& program, const Log& log) {
  std::vector<Symbol> open = program.symbols();
  std::erase_if(open, std::mem_fn(&Symbol::is_bounded));
  if (open.empty()) return false;
  log.warn("{} may be from 1 to {}; choose a size, a range or a list with --dim {}=1..512",
           fmt::join(names_of(open), ", "), default_largest_size, printable(open[0].name));
  Sizes floors;
  for (const Symbol& symbol : open) floors[symbol.name] = room_to_pad(program, symbol);
  const auto bounded = [&](Symbol symbol) {
    if (symbol.is_local || symbol.is_bounded()) return Dim(symbol);
    symbol.min = std::max(symbol.min, floors.contains(symbol.name) ? floors.at(symbol.name) : 1);
    symbol.max = std::max(symbol.min, default_largest_size);
    return Dim(symbol);
  };
  substitute_sizes(program, bounded);
  return true;
}

bool narrow_dimensions(Program& program, const Log& log) {
  const std::vector<Symbol> symbols = program.symbols();
  if (symbols.empty()) return false;
  SizeProbe probe(program);
  const bool has_floor = probe.surely_fails(fixed_at(symbols, &Symbol::min));
  const bool has_ceiling = probe.surely_fails(fixed_at(symbols, &Symbol::max));
  std::map<std::string, Symbol> narrowed;
  Texts notes;
  for (const Symbol& symbol : symbols) {
    const auto fails = [&](int64_t min, int64_t max) {
      return !probe.is_spent() && probe.surely_fails({between(symbol, min, max)});
    };
    const int64_t count = symbol.max - symbol.min + 1;
    const Symbol rest = trimmed(
        symbol, most_that_fail(count, [&](int64_t n) { return has_floor && fails(symbol.min, symbol.min + n - 1); }),
        most_that_fail(count, [&](int64_t n) { return has_ceiling && fails(symbol.max - n + 1, symbol.max); }));
    if (rest.min == symbol.min && rest.max == symbol.max) continue;
    narrowed[symbol.name] = rest;
    notes.push_back(fmt::format("{} is narrowed from {}..{} to {}..{}, since the model cannot run at the other sizes",
                                printable(symbol.name), symbol.min, symbol.max, rest.min, rest.max));
  }
  if (narrowed.empty()) return false;
  log_briefly(notes, log, Log::Level::Warning);
  substitute_sizes(program, [&](const Symbol& symbol) {
    return Dim(!symbol.is_local && narrowed.contains(symbol.name) ? narrowed.at(symbol.name) : symbol);
  });
  return true;
}

Flexibility flexibility_of(const Program& program, Target target, const Log& log) {
  Flexibility flexibility;
  const std::vector<Symbol> symbols = program.symbols();
  if (symbols.empty()) return flexibility;
  if (std::ranges::all_of(symbols, has_list)) {
    flexibility.listed = combinations(program, symbols, target, log);
  } else if (std::ranges::any_of(symbols, has_list)) {
    log.warn("Core ML cannot mix lists of sizes with ranges, so each list becomes the range that spans it");
  }
  flexibility.usual = usual_sizes(program, symbols, log);
  if (std::vector<Sizes>& listed = flexibility.listed; !listed.empty()) {
    std::ranges::stable_partition(listed, [&](const Sizes& sizes) { return sizes == flexibility.usual; });
    flexibility.usual = listed[0];
  } else if (std::ranges::none_of(symbols, [](const Symbol& symbol) { return symbol.usual.has_value(); })) {
    const Symbol& last = symbols.back();
    log.info("only the default shape of a range can use the Neural Engine; choose it with @, as in {}={}..{}@{}",
             printable(last.name), last.min, last.max, last.max);
  }
  return flexibility;
}

Ints shape_at(const Shape& shape, const Sizes& sizes) {
  return map(shape, [&](const Dim& size) { return evaluated(size, sizes).value(); });
}

}  // namespace graphmill::to_coreml
