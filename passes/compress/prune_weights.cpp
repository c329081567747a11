#include "ops/coreml.h"
#include "passes/compress/histogram.h"
#include "passes/compress/weights.h"
#include "pipeline/pass.h"
#include "tensor/deferred.h"

namespace graphmill::passes {
namespace {

using namespace compression;

/// Sets `out` to 1 for each value that stays, NaN among them.
void mark_survivors(const Tensor& chunk, double threshold, std::byte* out) {
  const Tensor floats = chunk.cast(DType::Float32);
  for (const float value : floats.data<float>()) *out++ = static_cast<std::byte>(!(std::abs(value) <= threshold));
}

/// The values that stay, one after another. It counts them for each chunk, and so can find any of them again.
class Survivors final : public Constant::Source {
 public:
  Survivors(Constant weight, double threshold)
      : weight_(std::move(weight)), threshold_(threshold), starts_((weight_.size() - 1) / chunk_size() + 2) {
    weight_.for_each_chunk([&](int64_t first, const Tensor& chunk) {
      starts_[first / chunk_size() + 1] = std::ranges::count(marks(chunk), std::byte{1});
    });
    std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
  }

  int64_t size() const { return starts_.back(); }
  int64_t chunk_size() const override { return weight_.source().chunk_size(); }

  void read(int64_t first, int64_t count, std::byte* out) const override {
    const int width = byte_width(weight_.dtype());
    const int64_t end = first + count;
    for (int64_t i = std::ranges::upper_bound(starts_, first) - starts_.begin() - 1; starts_[i] < end; ++i) {
      const Tensor chunk = weight_.read(i * chunk_size(), std::min(chunk_size(), weight_.size() - i * chunk_size()));
      const std::byte* element = chunk.bytes().data();
      int64_t position = starts_[i];
      for (const std::byte mark : marks(chunk)) {
        if (mark == std::byte{1} && position >= first && position < end) out = std::copy_n(element, width, out);
        position += std::to_integer<int>(mark);
        element += width;
      }
    }
  }

 private:
  std::vector<std::byte> marks(const Tensor& chunk) const {
    std::vector<std::byte> result(chunk.size());
    mark_survivors(chunk, threshold_, result.data());
    return result;
  }

  Constant weight_;
  double threshold_;
  Ints starts_;
};

/// The magnitude up to which lies this share of the values. It is negative where that is none of them.
double quantile(const Constant& weight, double share) {
  Histogram bins = histogram_of(weight);
  for (Bin& bin : bins) bin.value = std::abs(bin.value);
  std::ranges::sort(bins, {}, &Bin::value);
  double missing = share * static_cast<double>(weight.size());
  const auto last = std::ranges::find_if(bins, [&](const Bin& bin) { return (missing -= bin.count) <= 0; });
  return last == bins.end() ? -1 : last->value;
}

Compressor pruner(const Settings& options, const Log&) {
  for (const char* name : {"target_sparsity", "minimum_sparsity_percentile"}) {
    if (!(options.real(name) >= 0 && options.real(name) <= 1)) fail_usage("{} must be from 0 to 1", name);
  }
  if (!(options.real("threshold") >= 0)) fail_usage("threshold cannot be negative");
  return [&options](const Weight& weight) -> std::vector<WeightEncoding> {
    const Constant& values = weight.values;
    const double target = options.real("target_sparsity");
    const double threshold = target > 0 ? quantile(values, target) : options.real("threshold");
    const auto survivors = std::make_shared<Survivors>(values, threshold);
    const double sparsity = 1 - static_cast<double>(survivors->size()) / static_cast<double>(values.size());
    if (sparsity == 0 || (target == 0 && sparsity < options.real("minimum_sparsity_percentile"))) return {};
    // Core ML takes no empty tensor, so where nothing stays, a first 0 does.
    const bool is_empty = survivors->size() == 0;
    const Constant mask =
        deferred::encoded(values, DType::UInt1, [=](int64_t first, const Tensor& chunk, std::byte* out) {
          mark_survivors(chunk, threshold, out);
          if (is_empty && first == 0) *out = std::byte{1};
        });
    const Constant data =
        is_empty ? Tensor(values.dtype(), {1}) : Constant(values.dtype(), {survivors->size()}, survivors);
    return {{ops::coreml::sparse_to_dense, {data, mask}}};
  };
}

}  // namespace

Pass prune_weights() {
  return compression_pass(
      "prune_weights", "Sets small values to 0, and stores only the others",
      {
          {"threshold", 1e-12, "The largest magnitude that becomes 0"},
          {"minimum_sparsity_percentile", 0.5, "Leave a weight in which a smaller share than this would be 0"},
          {"target_sparsity", 0.0, "In place of those two: the share of each weight that becomes 0, smallest first"},
      },
      pruner);
}

}  // namespace graphmill::passes
