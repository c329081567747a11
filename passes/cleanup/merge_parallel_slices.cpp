#include <map>

#include "ops/layout.h"
#include "pipeline/pass.h"

namespace graphmill::passes {
namespace {

struct Part {
  Op* op;
  int64_t begin;
  int64_t count;
};

struct Parts {
  int64_t axis;
  std::vector<Part> parts;
};

/// The one axis that a slice cuts, if it takes a fixed stretch of it.
std::optional<Parts> as_part(Op& op) {
  if (!op.is(ops::slice_by_index) || !op.type().has_rank() || !op.result().type().has_rank()) return std::nullopt;
  std::optional<Parts> found;
  for (int64_t axis = -1; const auto& [begin, count, step] : ops::slice_ranges(op)) {
    const Dim& size = op.shape()[++axis];
    if (step == 1 && count == size) continue;
    if (found || step != 1 || !is_fixed({begin, count, size})) return std::nullopt;
    found = {axis, {{&op, begin.value(), count.value()}}};
  }
  return found;
}

bool fill_axis(const std::vector<Part>& sorted, const Dim& size) {
  int64_t end = 0;
  for (const Part& part : sorted) {
    if (part.begin != end || part.count == 0) return false;
    end += part.count;
  }
  return size == end;
}

/// The split goes where the earliest of the slices is.
bool split_instead(Program& program, const Context& context, Parts slices) {
  Op& earliest = *slices.parts.front().op;
  std::ranges::sort(slices.parts, {}, &Part::begin);
  if (slices.parts.size() < 2 || !fill_axis(slices.parts, earliest.shape()[slices.axis])) return false;
  Rewriter rewriter(program, earliest);
  Exprs results;
  const auto split = [&] {
    const Ints sizes = map(slices.parts, [](const Part& part) { return part.count; });
    results = ops::split.all({rewriter["x"], sizes}, {{"axis", slices.axis}});
    return results[std::ranges::find(slices.parts, &earliest, &Part::op) - slices.parts.begin()];
  };
  if (!attempt_legally(rewriter, context, split)) return false;
  for (std::size_t i = 0; i < results.size(); ++i) {
    if (slices.parts[i].op->parent()) Rewriter(program, *slices.parts[i].op).replace(results[i]);
  }
  return true;
}

bool merge_slices(Program& program, const Settings&, const Context& context) {
  bool changed = remove_dead_code(program);  // so that a replacement erases nothing that is still listed
  std::vector<Parts> sets;
  std::map<std::tuple<const Block*, const Value*, int64_t>, std::size_t> positions;
  program.body().walk([&](Op& op) {
    const std::optional<Parts> slice = as_part(op);
    if (!slice) return;
    const auto [position, is_new] = positions.try_emplace({op.parent(), op.operand(0), slice->axis}, sets.size());
    if (is_new) sets.push_back({slice->axis, {}});
    sets[position->second].parts.push_back(slice->parts[0]);
  });
  for (const Parts& slices : sets) changed |= split_instead(program, context, slices);
  return changed;
}

}  // namespace

/// a = x[:2]; b = x[2:]  =>  a, b = split(x)
Pass merge_parallel_slices() {
  return {"merge_parallel_slices", "Makes one split of the slices that share out an axis.", {}, merge_slices};
}

}  // namespace graphmill::passes
