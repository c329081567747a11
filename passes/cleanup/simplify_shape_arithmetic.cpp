#include "ops/algebra.h"
#include "passes/common/graph.h"
#include "pipeline/pass.h"

namespace graphmill::passes {
namespace {

/// The vectors of sizes that a value is computed from.
Values sources_of(const Value& value) {
  constexpr std::size_t most_values = 32;
  Values seen = value.producer()->operands();
  Values sources;
  for (std::size_t i = 0; i < std::min(seen.size(), most_values); ++i) {
    Value* source = seen[i];
    if (!source || !source->has_symbolic_elements()) continue;
    if (source->rank() == 1 && source->dtype() == value.dtype()) sources.push_back(source);
    for (Value* operand : source->producer()->operands()) {
      if (!contains(seen, operand)) seen.push_back(operand);
    }
  }
  return sources;
}

struct Stretch {
  Value* source = nullptr;
  int64_t begin = 0;
  int64_t count = 0;
};

/// The longest stretch of a source with which `sizes` starts. Of equals, it is the one that is computed earliest.
Stretch longest_stretch(const Values& sources, const Shape& sizes) {
  Stretch best;
  for (Value* source : sources) {
    const Shape elements = source->elements();
    for (const int64_t begin : iota(0, std::ssize(elements))) {
      const int64_t count = std::ranges::mismatch(sizes, elements | std::views::drop(begin)).in1 - sizes.begin();
      if (count >= best.count) best = {source, begin, count};
    }
  }
  return best;
}

bool is_read_only_by(const Op& op, const std::vector<const Op*>& readers) {
  for (const Value* result : op.results()) {
    for (const Use* use = result->first_use(); use; use = use->next()) {
      if (!contains(readers, use->user())) return false;
    }
  }
  return true;
}

/// Whether more ops than `built` would go with `op`.
bool saves_ops(const Op& op, std::size_t built) {
  std::vector<const Op*> dying{&op};
  for (std::size_t i = 0; i < dying.size() && dying.size() <= built; ++i) {
    for (const Value* operand : dying[i]->operands()) {
      const Op* producer = operand ? operand->producer() : nullptr;
      if (producer && !contains(dying, producer) && is_read_only_by(*producer, dying)) dying.push_back(producer);
    }
  }
  return dying.size() > built;
}

Expr from_fewest_parts(Match& match) {
  if (match->result_count() != 1 || !match->result().has_symbolic_elements()) return {};
  const Value& result = match->result();
  if (result.rank() != 1) return {};
  const Values sources = sources_of(result);
  const Op* last_old = match->previous();
  Exprs parts;
  for (Shape rest = result.elements(); !rest.empty();) {
    const auto [source, begin, count] = longest_stretch(sources, rest);
    if (is_fixed(sublist(rest, 0, std::max<int64_t>(count, 1)))) {
      parts.push_back(match.constant(Tensor::vector(Ints{rest[0].value()}).cast(result.dtype())));
      rest = sublist(rest, 1);
    } else if (count > 0) {
      parts.push_back(sliced(match.use(source), 0, begin, begin + count));
      rest = sublist(rest, count);
    } else {
      return {};
    }
  }
  const Expr rebuilt = concatenated(parts, 0);
  return saves_ops(*match, ops_between(last_old, *match)) ? rebuilt : Expr();
}

}  // namespace

/// s = shape(x); concat(expand_dims(gather(s, 2)), expand_dims(gather(s, 3)))  =>  s[2:4]
Pass simplify_shape_arithmetic() {
  return rewrite("simplify_shape_arithmetic", "Puts a vector of run-time sizes together with fewer ops.",
                 {{"_", from_fewest_parts}});
}

}  // namespace graphmill::passes
