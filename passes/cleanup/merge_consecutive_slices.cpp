#include "ops/algebra.h"
#include "ops/layout.h"
#include "pipeline/pass.h"

namespace graphmill::passes {
namespace {

struct Cut {
  int64_t begin;
  int64_t end;
  int64_t step;
};

/// By axis, as the op spells them.
std::map<int64_t, Cut> cuts_of(const Op& op) {
  const Ints begins = op.ints("begin");
  const Ints ends = op.ints("end");
  const Ints steps = op.has("stride") ? op.ints("stride") : Ints(begins.size(), 1);
  const Ints axes = op.has("axes") ? op.axes() : iota(0, std::ssize(begins));
  std::map<int64_t, Cut> cuts;
  for (std::size_t i = 0; i < axes.size(); ++i) cuts[axes[i]] = {begins[i], ends[i], steps[i]};
  return cuts;
}

Cut composed(const ops::SliceRange& first, const ops::SliceRange& second) {
  const int64_t count = second.count.value();
  if (count == 0) return {0, 0, 1};
  const int64_t begin = (first.begin + second.begin * first.step).value();
  const int64_t step = count == 1 ? 1 : (first.step * second.step).value();
  const int64_t end = begin + (count - 1) * step + (step > 0 ? 1 : -1);
  return {begin, end < 0 ? -to_the_end : end, step};
}

Expr one_slice(Match& match) {
  const Op& inner = match.op("inner");
  std::map<int64_t, Cut> cuts = cuts_of(inner);
  for (const auto& [axis, cut] : cuts_of(*match)) {
    cuts[axis] = cuts.contains(axis) ? composed(ops::slice_ranges(inner)[axis], ops::slice_ranges(*match)[axis]) : cut;
  }
  const auto each = [&](int64_t Cut::* part) { return map(cuts, [&](const auto& cut) { return cut.second.*part; }); };
  return ops::slice_by_index(match["x"], each(&Cut::begin), each(&Cut::end),
                             map(cuts, [](const auto& cut) { return cut.first; }), each(&Cut::step));
}

}  // namespace

/// x[1:9:2][1:3]  =>  x[3:6:2]
/// x[1:][:, :4]  =>  x[1:, :4]
Pass merge_consecutive_slices() {
  return rewrite("merge_consecutive_slices", "Makes one slice of a slice of a slice.",
                 {{"slice_by_index(inner: slice_by_index*(x))", one_slice}});
}

}  // namespace graphmill::passes
