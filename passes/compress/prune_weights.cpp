#include "ops/coreml.h"
#include "passes/compress/histogram.h"
#include "passes/compress/mask.h"
#include "passes/compress/store.h"
#include "pipeline/pass.h"
#include "support/text.h"
#include "tensor/deferred.h"
#include "tensor/sparse.h"
#include "tensor/strided.h"

namespace graphmill::passes {
namespace {

using namespace compression;

/// Keeps what is larger than the threshold, and NaN.
Constant threshold_mask(const Constant& weight, double threshold) {
  return deferred::encoded(weight, DType::UInt1, [=](int64_t, const Tensor& chunk, std::byte* out) {
    const Tensor floats = chunk.cast(DType::Float32);
    for (const float value : floats.data<float>()) *out++ = static_cast<std::byte>(!(std::abs(value) <= threshold));
  });
}

/// A weight in groups of `size` neighbours along an axis, of which the last may be short.
class Groups {
 public:
  Groups(const Constant& weight, int64_t axis, int64_t size)
      : values_(weight.load().cast(DType::Float32)),
        mask_(DType::UInt1, weight.shape()),
        split_(weight.shape(), axis),
        size_(size) {}

  /// Visits the offsets of each.
  void for_each(const std::function<void(Ints&)>& visit) const {
    Ints offsets;
    split_.for_each_line([&](int64_t outer, int64_t inner) {
      for (int64_t position = 0; position < split_.length; ++position) {
        offsets.push_back(split_.offset(outer, position, inner));
        if (std::ssize(offsets) < size_ && position + 1 < split_.length) continue;
        visit(offsets);
        offsets.clear();
      }
    });
  }
  /// NaN is the largest.
  float magnitude(int64_t offset) const {
    return std::isnan(values_.data<float>()[offset]) ? HUGE_VALF : std::abs(values_.data<float>()[offset]);
  }
  void keep(int64_t offset) const { mask_.bytes()[offset] = std::byte{1}; }
  Constant mask() const { return packed_in_memory(mask_); }

 private:
  Tensor values_;
  Tensor mask_;
  AxisSplit split_;
  int64_t size_;
};

/// Drops this share of the blocks, those of the least norm first.
Constant block_mask(const Groups& blocks, double share) {
  std::vector<std::pair<double, int64_t>> norms;  // with the block's number, which settles ties
  blocks.for_each([&](const Ints& offsets) {
    double squares = 0;
    for (const int64_t offset : offsets) squares += std::pow(blocks.magnitude(offset), 2);
    norms.emplace_back(squares, std::ssize(norms));
  });
  std::vector sorted = norms;
  const auto least_kept = sorted.begin() + std::llround(share * static_cast<double>(norms.size()));
  std::ranges::nth_element(sorted, least_kept);
  auto norm = norms.begin();
  blocks.for_each([&](const Ints& offsets) {
    if (least_kept == sorted.end() || *norm++ < *least_kept) return;
    for (const int64_t offset : offsets) blocks.keep(offset);
  });
  return blocks.mask();
}

Constant largest_of_each(const Groups& groups, int64_t count) {
  groups.for_each([&](Ints& offsets) {
    std::ranges::sort(offsets, std::greater(),
                      [&](int64_t offset) { return std::pair(groups.magnitude(offset), offset); });
    for (int64_t i = 0; i < std::min<int64_t>(count, std::ssize(offsets)); ++i) groups.keep(offsets[i]);
  });
  return groups.mask();
}

/// The magnitude up to which lies this share of the values. It is negative where that is none of them.
double quantile(const Constant& weight, double share) {
  Histogram bins = histogram_of(weight);
  for (Bin& bin : bins) bin.value = std::abs(bin.value);
  std::ranges::sort(bins, {}, &Bin::value);
  double missing = share * static_cast<double>(weight.size());
  const auto last = std::ranges::find_if(bins, [&](const Bin& bin) { return (missing -= bin.count) <= 0; });
  return last == bins.end() ? -1 : last->value;
}

/// "2:4"; nothing for no text.
Ints parse_ratio(const std::string& text) {
  if (text.empty()) return {};
  Ints ratio = map(split_text(text, ':'), [](std::string_view part) { return parse_integer(trim(part)).value_or(0); });
  if (ratio.size() != 2 || ratio[0] < 1 || ratio[0] >= ratio[1])
    fail_usage("n_m_ratio must be N:M with N from 1 to M - 1, such as 2:4, not {}", quote(text));
  return ratio;
}

Constant mask_for(const Weight& weight, const Settings& options) {
  const auto axis = [&](int64_t usual) {
    return (options.is_given("dim") ? options.integer("dim") : usual) == 0 ? weight.output_axis : weight.input_axis;
  };
  if (const Ints ratio = parse_ratio(options.text("n_m_ratio")); !ratio.empty())
    return largest_of_each({weight.values, axis(1), ratio[1]}, ratio[1] - ratio[0]);
  const double target = options.real("target_sparsity");
  if (options.integer("block_size") > 1)
    return block_mask({weight.values, axis(0), options.integer("block_size")}, target);
  return threshold_mask(weight.values, target > 0 ? quantile(weight.values, target) : options.real("threshold"));
}

std::vector<Encoding> sparse_encodings(const Weight& weight, const Settings& options) {
  const bool is_lossy = options.real("target_sparsity") > 0 || !options.text("n_m_ratio").empty();
  Constant mask = mask_for(weight, options);
  const int64_t kept = selected(mask, mask).size();
  const double sparsity = 1 - static_cast<double>(kept) / static_cast<double>(mask.size());
  if (sparsity == 0 || (!is_lossy && sparsity < options.real("minimum_sparsity_percentile"))) return {};
  // Core ML takes no empty tensor, so where nothing stays, a first 0 does.
  if (kept == 0) mask = deferred::sparse(Tensor::vector<int>({1}).cast(DType::UInt1), {0}, mask.shape());
  Encoding encoding{.encode = std::identity(), .mask = mask};
  encoding.decode = [=](Builder& builder, const Constant& values) {
    return builder.build(ops::coreml::sparse_to_dense,
                         {kept == 0 ? Tensor(values.dtype(), {1}) : selected(values, mask), mask});
  };
  if (is_lossy && kept > 0) encoding.rounder = [] { return [](int64_t, float value) { return value; }; };
  return {encoding};
}

Compressor pruner(const Settings& options, const Log&) {
  for (const char* name : {"target_sparsity", "minimum_sparsity_percentile"}) {
    if (!(options.real(name) >= 0 && options.real(name) <= 1)) fail_usage("{} must be from 0 to 1", name);
  }
  if (!(options.real("threshold") >= 0)) fail_usage("threshold cannot be negative");
  if (options.integer("dim") != 0 && options.integer("dim") != 1) fail_usage("dim must be 0 or 1");
  if (options.integer("block_size") < 1) fail_usage("block_size must be at least 1");
  const bool has_target = options.real("target_sparsity") > 0;
  if (options.integer("block_size") > 1 && !has_target) fail_usage("block_size needs target_sparsity");
  if (!parse_ratio(options.text("n_m_ratio")).empty() && has_target)
    fail_usage("give n_m_ratio or target_sparsity, not both");
  return [options](const Weight& weight) { return sparse_encodings(weight, options); };
}

}  // namespace

Pass prune_weights() {
  return compression_pass(
      "prune_weights", "Sets small values to 0, and stores only the others",
      {
          {"threshold", 1e-12, "The largest magnitude that becomes 0"},
          {"minimum_sparsity_percentile", 0.5, "Leave a weight in which a smaller share than this would be 0"},
          {"target_sparsity", 0.0, "In place of those two: the share of each weight that becomes 0, smallest first"},
          {"block_size", 1, "With target_sparsity, prune whole blocks of this many neighbours"},
          {"n_m_ratio", "", "In place of all those: N:M sets the smallest N of every M neighbours to 0"},
          {"dim", 0, "Neighbours are output channels (0) or input channels (1); for n_m_ratio, 1 by default"},
      },
      pruner);
}

}  // namespace graphmill::passes
