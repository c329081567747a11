#include "formats/coreml/port_notes.h"
#include "ir/infer.h"
#include "ops/algebra.h"
#include "ops/reduction.h"
#include "passes/state/padding.h"
#include "pipeline/pass.h"
#include "rewrite/interface.h"
#include "rewrite/kv_cache.h"
#include "support/text.h"
#include "support/unique_names.h"

namespace graphmill::state {
namespace {

/// The sizes of one call.
struct CallSizes {
  Symbol past;
  Dim length;
  int64_t capacity;

  /// Whether the length is one size, or one of a list. Masks are then as wide as the cache.
  bool is_static() const { return length.is_constant() || !length.symbol()->sizes.empty(); }
};

CallSizes sizes_for(const Program& program, const KvCache& cache, int64_t capacity) {
  Dim length = cache.length;
  for (Symbol symbol : program.symbols()) {
    if (!mentions(cache.length, {symbol.name})) continue;
    std::erase_if(symbol.sizes, [&](int64_t size) { return size > capacity; });
    symbol.min = std::max<int64_t>(symbol.min, 1);
    symbol.max = std::max(std::min(symbol.max, capacity), symbol.min);
    const auto unified = [&](const Symbol&) { return Dim(symbol); };
    if (cache.length.substitute(unified) == Dim(symbol)) length = Dim(symbol);
    break;
  }
  require(length.is_constant() || (length.symbol() && length.is_global()),
          "a call adds {} positions to the cache; give the inputs fixed sizes with --dim", cache.length);
  const auto least = static_cast<int64_t>(length.bounds().min);
  if (least > capacity) fail_usage("a call adds {} positions, so --kv-cache must be at least that", least);
  // Where the cache is sure to be empty, its length has to stay a symbol all the same.
  return {{.name = *cache.pasts.begin(), .max = std::max<int64_t>(capacity - least, 1)}, length, capacity};
}

/// Tells the types what the file left unsaid: all caches are equally long, a mask is as long as the cache after the
/// call, and that is within the capacity.
void relate_sizes(Program& program, const KvCache& cache, const CallSizes& call) {
  substitute_sizes(program, [&](const Symbol& symbol) {
    if (cache.pasts.contains(symbol.name)) return Dim(call.past);
    if (cache.totals.contains(symbol.name)) return Dim(call.past) + call.length;
    return call.length.symbol() && mentions(cache.length, {symbol.name}) ? call.length : Dim(symbol);
  });
  // Bounds hold for single symbols, so the total becomes one for a moment.
  const Dim total = Dim(call.past) + call.length;
  const Symbol bounded{.name = "?total", .min = 1, .max = call.capacity};
  sweep(program, [&](Op& op) -> Resume {
    refine(program, op);
    for (Value* result : op.results()) {
      substitute_sizes(*result, [&](const Symbol& one) {
        return one.name == call.past.name ? Dim(bounded) - call.length : Dim(one);
      });
      substitute_sizes(*result, [&](const Symbol& one) { return one.name == bounded.name ? total : Dim(one); });
    }
    return std::nullopt;
  });
}

/// The position after the last element of a matrix's rows that is not 0.
Expr end_of_ones(const Expr& mask) {
  const Expr ends = mask.builder().ints(iota(1, mask.dim(1).value() + 1));
  return reduced(ops::reduce_max, ops::select(cast_to(mask, DType::Bool), ends, 0), {0, 1}, false);
}

class StateBuilder {
 public:
  StateBuilder(Program& source, const KvCache& cache, const CallSizes& call)
      : source_(&source),
        cache_(&cache),
        call_(call),
        cloner_(source, Builder::Folding::On),
        padder_(cloner_, call.past, call.length, call.capacity) {}

  Program build() {
    rewrite_each(*source_, [&](Rewriter& op) {
      return padder_.can_pad(*op) || !op->def().decompose ? Exprs() : op->def().decompose(op);
    });
    remove_dead_code(*source_);
    cloner_.adopt_constants(*source_);
    const Exprs inputs = map(source_->inputs(), [&](const Value* old) { return add_input(*old); });
    count_positions();
    for (std::size_t i = 0; const Value* old : source_->inputs()) {
      Expr input = inputs[i++];
      for (const int64_t axis : padder_.growing_axes(old)) input = resized(input, axis, call_.capacity);
      cloner_.bind(*old, input);
    }
    for (const Op& op : source_->body()) at([&] { return op.place(); }, [&] { padder_.pad(op); });
    return finish();
  }

 private:
  Program& program() { return cloner_.program(); }

  Expr add_input(const Value& old) {
    const bool is_flexible_mask = contains(cache_->masks, old.name) && !call_.is_static();
    const Type type = old.type().map_dims([&](const Dim& size) {
      if (!is_flexible_mask || !padder_.grows(size)) return padder_.padded(size);
      const Symbol& length = *call_.length.symbol();
      return Dim(
          Symbol{.name = *cache_->totals.begin(), .min = length.min, .max = call_.capacity, .usual = length.usual});
    });
    return cloner_.builder().use(&program().add_input(old.name, type));
  }

  /// The mask says how full the cache is. Without one, a further state has a 1 for each position that is filled.
  void count_positions() {
    Builder& builder = cloner_.builder();
    builder.set_origin({"kv_cache", "state"});
    const auto is_flat = [&](const std::string& name) { return find_input(program(), name)->rank() == 2; };
    const auto flat = std::ranges::find_if(cache_->masks, is_flat);
    if (flat == cache_->masks.end()) return count_in_state();
    const Expr mask = builder.use(find_input(program(), *flat));
    const Expr total = call_.is_static() ? end_of_ones(mask) : size_value(builder, mask.dim(1));
    padder_.set_past(ops::maximum(total - size_value(builder, call_.length), 0));
  }

  void count_in_state() {
    UniqueNames names;
    for (const std::string& name : joined(input_names(*source_), output_names(*source_))) names.claim(name);
    counter_ = {names.claim("filled_positions"), names.claim("filled_positions_next")};
    Builder& builder = cloner_.builder();
    const Expr filled = builder.use(&program().add_input(counter_.input, {DType::Float16, Shape{1, call_.capacity}}));
    const Expr past = end_of_ones(filled);
    padder_.set_past(past);
    const Expr is_filled = positions(builder, call_.capacity) < past + size_value(builder, call_.length);
    counter_next_ = cast_to(unsqueezed(is_filled, {0}), DType::Float16).get();
  }

  void check_outputs() const {
    for (const auto& [name, value] : source_->outputs()) {
      const auto state = std::ranges::find(cache_->growing, name, &State::output);
      if (state == cache_->growing.end()) {
        require(padder_.growing_axes(value).empty(), "the output {} grows with the cache, and is no part of it",
                quote(name));
        continue;
      }
      const Shape grown = map(find_input(*source_, state->input)->shape(),
                              [&](const Dim& size) { return padder_.grows(size) ? size + call_.length : size; });
      require(value->shape() == grown, "the output {} is {}, and not the input {} with this call's positions",
              quote(name), value->type(), quote(state->input));
    }
  }

  Program finish() {
    check_outputs();
    Program result = cloner_.finish(source_->outputs());
    result.ports.states = joined(result.ports.states, cache_->growing);
    if (counter_next_) {
      result.set_outputs(joined(result.outputs(), {{counter_.output, counter_next_}}));
      result.ports.states.push_back(counter_);
    }
    remove_dead_code(result);
    return result;
  }

  Program* source_;
  const KvCache* cache_;
  CallSizes call_;
  Cloner cloner_;
  Padder padder_;
  State counter_;
  Value* counter_next_ = nullptr;
};

void note_roles(Program& program, const KvCache& cache, int64_t capacity) {
  program.metadata[kv_cache_key] = std::to_string(capacity);
  const auto note = [&](const std::string& input, const char* role) {
    if (!input.empty()) program.metadata[coreml::note_key(coreml::Note::Role, input)] = role;
  };
  note(cache.tokens, "tokens");
  note(cache.positions, "positions");
  for (const std::string& mask : cache.masks) note(mask, "mask");
}

bool hold_cache(Program& program, const Settings& options, const Context& context) {
  const int64_t capacity = options.integer("positions");
  if (capacity < 2 || capacity > (1 << 20))
    fail_usage("--kv-cache takes from 2 to {} positions, not {}", 1 << 20, capacity);
  const std::optional<KvCache> cache = find_kv_cache(program);
  if (!cache) return false;
  if (cache->branches) fail_usage("hold_kv_cache takes a merged decoder only with the flag --kv-cache");
  const CallSizes call = sizes_for(program, *cache, capacity);
  try {
    relate_sizes(program, *cache, call);
    program = StateBuilder(program, *cache, call).build();
  } catch (const Error& error) {
    throw Error(fmt::format("--kv-cache: {}", error.what()),
                "leave out any --dim for the cache and its mask, and use a batch of 1, or convert without --kv-cache");
  }
  note_roles(program, *cache, capacity);
  context.log.info("the cache is {} of {} positions, which {}", counted(cache->growing.size(), "state"), capacity,
                   program.ports.states.back().input == cache->growing.back().input
                       ? "are filled as far as the mask says"
                       : "each call fills further");
  return true;
}

}  // namespace
}  // namespace graphmill::state

namespace graphmill::passes {

/// present = concat(past, new)  =>  present = slice_update(past, new, at the number of cached positions)
///
/// `past` and `present` become a state of a fixed size, and attention ignores the part that is not filled yet.
Pass hold_kv_cache() {
  return {"hold_kv_cache",
          "Makes states of the inputs that return as outputs grown by a concat.",
          {{"positions", 2048, "How many positions the states have room for."}},
          state::hold_cache};
}

}  // namespace graphmill::passes
