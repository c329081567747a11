#include "rewrite/kv_cache.h"

#include "ir/captures.h"
#include "ops/control.h"
#include "ops/layout.h"
#include "ops/linear.h"
#include "rewrite/interface.h"
#include "rewrite/provenance.h"
#include "support/text.h"

namespace graphmill {
namespace {

Shape shape_of(const Value* value) {
  return value && value->type().is_tensor() && value->type().has_rank() ? value->shape() : Shape();
}

/// The input that `value` is a rearrangement of, or null.
const Value* input_behind(const Value& value, const Values& inputs) {
  const std::vector<const Value*> sources = provenance(value);
  const auto found = std::ranges::find_first_of(sources, inputs);
  return found == sources.end() ? nullptr : *found;
}

struct Growth {
  const Value* input;
  Dim past;
  Dim length;
};

std::optional<Growth> growth_of(const Value& output, const Values& inputs) {
  for (const Value* value : provenance(output)) {
    const Op* op = value->producer();
    if (!op || !op->is(ops::concat) || shape_of(value).empty() || !is_float(value->dtype())) continue;
    const Dim past = op->shape()[op->axis()];
    const Value* input = past.symbol() ? input_behind(*op->operand(0), inputs) : nullptr;
    if (!contains(shape_of(input), past) || shape_of(input).size() != shape_of(&output).size()) continue;
    const auto may_grow = [&](const Dim& size) { return !size.is_global() || mentions(size, {past.symbol()->name}); };
    if (std::ranges::any_of(output.shape(), may_grow)) return Growth{input, past, value->shape()[op->axis()] - past};
  }
  return std::nullopt;
}

/// The `cond` that gives all the outputs, or null.
const Op* branches_of(const Program& program) {
  const Op* branches = nullptr;
  for (const Value* output : program.body().outputs()) {
    const Op* op = provenance(*output).back()->producer();
    if (!op || !op->is(ops::cond) || (branches && op != branches)) return nullptr;
    branches = op;
  }
  return branches && input_behind(*branches->operand(0), program.inputs()) ? branches : nullptr;
}

/// The outputs as they are when the cache is in use.
std::vector<Program::Output> outputs_with_cache(const Program& program, const Op* branches) {
  std::vector<Program::Output> outputs = program.outputs();
  if (!branches) return outputs;
  const Values results = branches->results();
  const Values taken = branches->block(0).outputs();
  for (auto& [name, value] : outputs)
    value = taken[std::ranges::find(results, provenance(*value).back()) - results.begin()];
  return outputs;
}

/// Whether an op shows that an axis of this size lines up with the cached positions.
bool ties_to_cache(const Op& op, const std::set<std::string>& size, const KvCache& cache) {
  const auto has_size = [&](const Dim& dim) { return mentions(dim, size); };
  const auto grows = [&](const Dim& dim) { return cache.grows(dim); };
  if (op.is(ops::scaled_dot_product_attention)) {
    const Shape mask = shape_of(op.operand("attn_mask"));
    return !mask.empty() && has_size(mask.back()) && std::ranges::any_of(shape_of(op.operand("key")), grows);
  }
  const Shape result = op.result_count() > 0 ? shape_of(&op.result()) : Shape();
  const bool picks = op.def().has_operand("indices") || op.is(ops::slice_by_index);
  if (picks && std::ranges::any_of(shape_of(op.operand(0)), has_size) && std::ranges::any_of(result, grows))
    return true;
  return op.def().is_elementwise && std::ranges::any_of(iota(1, std::ssize(result) + 1), [&](int64_t back) {
           const Shape sizes = map(op.operands(), [&](const Value* operand) {
             const Shape shape = shape_of(operand);
             return back <= std::ssize(shape) ? shape.end()[-back] : 1;
           });
           return std::ranges::any_of(sizes, has_size) && std::ranges::any_of(sizes, grows);
         });
}

void find_masks(const Program& program, KvCache& cache) {
  for (const Value* input : program.inputs()) {
    const Shape shape = shape_of(input);
    if (shape.size() < 2 || !shape.back().symbol() || cache.grows(shape.back())) continue;
    const std::set width{shape.back().symbol()->name};
    if (mentions(cache.length, width)) continue;
    bool is_tied = false;
    program.body().walk([&](const Op& op) { is_tied = is_tied || ties_to_cache(op, width, cache); });
    if (!is_tied) continue;
    cache.totals.insert(*width.begin());
    cache.masks.push_back(input->name);
  }
}

/// The inputs that a merged decoder reads only when it uses its cache, and that do not grow.
Texts cross_attention_inputs(const Program& program, const KvCache& cache) {
  const auto is_in_first_call = [&](const Op* op) {
    while (op->parent()->owner() && op->parent()->owner() != cache.branches) op = op->parent()->owner();
    return op->parent() != &cache.branches->block(0);
  };
  Texts names;
  for (const Value* input : program.inputs()) {
    const bool grows = std::ranges::count(cache.growing, input->name, &State::input) > 0;
    if (!grows && shape_of(input).size() > 2 && std::ranges::none_of(input->users(), is_in_first_call))
      names.push_back(input->name);
  }
  return names;
}

/// A cache of cross-attention returns as it came. A merged decoder may give empty tensors in its place, in order.
void find_fixed(const Program& program, const std::vector<Program::Output>& outputs, KvCache& cache) {
  Texts placeholders;
  for (const auto& [name, value] : outputs) {
    const Shape shape = shape_of(value);
    const Value* input = provenance(*value).back();
    if (shape.size() > 2 && contains(program.inputs(), input) && input->type() == value->type())
      cache.fixed.push_back({input->name, name});
    if (cache.branches && contains(shape, 0)) placeholders.push_back(name);
  }
  if (placeholders.empty()) return;
  const Texts inputs = cross_attention_inputs(program, cache);
  require(inputs.size() == placeholders.size(),
          "the merged decoder has {} for its cross-attention, but {}; convert the decoder that always takes a past",
          counted(inputs.size(), "input"), counted(placeholders.size(), "output"));
  for (std::size_t i = 0; i < inputs.size(); ++i) cache.fixed.push_back({inputs[i], placeholders[i]});
}

void guess_roles(const Program& program, KvCache& cache) {
  for (const Value* input : program.inputs()) {
    const Shape shape = shape_of(input);
    const std::string name = lower_case(input->name);
    if (shape.empty() || !is_integer(input->dtype()) || surely_differ(shape.back(), cache.length) ||
        contains(cache.masks, input->name) || name.find("mask") != std::string::npos)
      continue;
    std::string& role = name.find("pos") == std::string::npos ? cache.tokens : cache.positions;
    if (role.empty()) role = input->name;
  }
}

}  // namespace

bool mentions(const Dim& size, const std::set<std::string>& symbols) {
  return std::ranges::any_of(size.terms(), [&](const Dim::Term& term) {
    return std::ranges::any_of(term.factors, [&](const auto& atom) {
      if (atom->kind == Dim::Atom::Kind::Symbol) return symbols.contains(atom->symbol.name);
      return mentions(atom->a, symbols) || mentions(atom->b, symbols);
    });
  });
}

bool KvCache::grows(const Dim& size) const { return mentions(size, pasts); }

std::optional<KvCache> find_kv_cache(const Program& program) {
  KvCache cache{.branches = branches_of(program)};
  const Values inputs = program.inputs();
  if (cache.branches) cache.uses_cache = input_behind(*cache.branches->operand(0), inputs)->name;
  const std::vector<Program::Output> outputs = outputs_with_cache(program, cache.branches);
  for (const auto& [name, value] : outputs) {
    const std::optional<Growth> growth = growth_of(*value, inputs);
    if (!growth) continue;
    if (cache.growing.empty() || growth->length.is_constant()) cache.length = growth->length;
    // Of two outputs that come from one input, the cache is the one with all positions.
    const auto known = std::ranges::find(cache.growing, growth->input->name, &State::input);
    if (known == cache.growing.end()) {
      cache.growing.push_back({growth->input->name, name});
    } else if (contains(value->shape(), growth->past + growth->length)) {
      known->output = name;
    }
    cache.pasts.insert(growth->past.symbol()->name);
  }
  if (cache.growing.empty()) return std::nullopt;
  find_masks(program, cache);
  find_fixed(program, outputs, cache);
  guess_roles(program, cache);
  return cache;
}

}  // namespace graphmill
