#include "passes/compress/mask.h"

#include "tensor/deferred.h"
#include "tensor/unpacked.h"

namespace graphmill::compression {
namespace {

int64_t count_set(const Tensor& marks) { return std::ranges::count(marks.bytes(), std::byte{1}); }

/// For each chunk of a mask, how many elements it keeps before that; and last, how many in all.
Ints chunk_starts(const Constant& mask) {
  const int64_t chunk_size = mask.source().chunk_size();
  Ints starts((mask.size() - 1) / chunk_size + 2);
  mask.for_each_chunk([&](int64_t first, const Tensor& marks) { starts[first / chunk_size + 1] = count_set(marks); });
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  return starts;
}

class Selection final : public Constant::Source {
 public:
  Selection(Constant dense, const Constant& mask)
      : dense_(std::move(dense)), mask_(mask), starts_(chunk_starts(mask)) {}

  int64_t size() const { return starts_.back(); }
  int64_t chunk_size() const override { return mask_.source().chunk_size(); }

  void read(int64_t first, int64_t count, std::byte* out) const override {
    const int width = byte_width(dense_.dtype());
    const int64_t end = first + count;
    for (int64_t i = std::ranges::upper_bound(starts_, first) - starts_.begin() - 1; starts_[i] < end; ++i) {
      const Tensor chunk = dense_.read(i * chunk_size(), std::min(chunk_size(), dense_.size() - i * chunk_size()));
      const Tensor marks = mask_.read(i * chunk_size(), chunk.size());
      const std::byte* element = chunk.bytes().data();
      int64_t position = starts_[i];
      for (const std::byte mark : marks.bytes()) {
        if (mark == std::byte{1} && position >= first && position < end) out = std::copy_n(element, width, out);
        position += std::to_integer<int>(mark);
        element += width;
      }
    }
  }

 private:
  Constant dense_;
  Constant mask_;
  Ints starts_;
};

}  // namespace

Constant selected(const Constant& dense, const Constant& mask) {
  const auto selection = std::make_shared<Selection>(dense, mask);
  return {dense.dtype(), {selection->size()}, selection};
}

Constant scattered(const Constant& kept, const Constant& mask) {
  const Ints starts = chunk_starts(mask);
  require(starts.back() == kept.size(), "a mask keeps {} values, not {}", starts.back(), kept.size());
  return deferred::encoded(mask, kept.dtype(), [=](int64_t first, const Tensor& marks, std::byte* out) {
    const int64_t chunk_size = mask.source().chunk_size();
    const int64_t skipped = first % chunk_size;
    const Tensor values =
        kept.read(starts[first / chunk_size] + count_set(mask.read(first - skipped, skipped)), count_set(marks));
    const int width = byte_width(kept.dtype());
    const std::byte* next = values.bytes().data();
    for (const std::byte mark : marks.bytes()) {
      out = mark == std::byte{1} ? std::copy_n(std::exchange(next, next + width), width, out)
                                 : std::fill_n(out, width, std::byte{0});
    }
  });
}

Constant packed_in_memory(const Constant& x) {
  const Tensor elements = x.load();
  if (bit_width(x.dtype()) >= 8) return elements;
  const Tensor bytes = Tensor::uninitialised(DType::UInt8, {x.packed_size()});
  pack_bits(x.dtype(), elements.bytes().data(), bytes.bytes().data(), x.size());
  return deferred::unpacked(bytes, x.dtype(), x.shape());
}

}  // namespace graphmill::compression
