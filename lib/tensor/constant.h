#pragma once

#include <cmath>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "tensor/tensor.h"

namespace graphmill {

struct Statistics {
  double min = HUGE_VAL;  // of the elements that are not NaN
  double max = -HUGE_VAL;
  double largest_finite = 0;  // magnitude
  bool has_nan = false;
};

/// An immutable tensor whose elements need not exist yet: they may lie in a file, or follow from another constant's
/// (see tensor/deferred.h). Copies are cheap. The work is done when someone reads, a chunk at a time.
class Constant {
 public:
  /// Produces any stretch of the elements, in row-major order and from any thread.
  class Source {
   public:
    /// Small enough for a chunk and its converted copy to stay in a core's cache.
    static constexpr int64_t default_chunk = 1 << 16;

    virtual ~Source() = default;
    virtual void read(int64_t first, int64_t count, std::byte* out) const = 0;
    /// How many elements are best read at once: a multiple of 8, so that chunks pack into whole bytes.
    virtual int64_t chunk_size() const { return default_chunk; }
    /// A formula for the elements, or empty. Sources with the same one are known to be equal without reading them.
    virtual std::string derivation() const { return {}; }

   private:
    friend Constant;
    mutable std::once_flag scanned_;
    mutable Statistics statistics_;
    mutable std::mutex sampling_;
    mutable std::string sample_;
  };

  Constant(const Tensor& tensor);
  Constant(DType dtype, Ints shape, std::shared_ptr<const Source> source);

  DType dtype() const { return dtype_; }
  const Ints& shape() const { return shape_; }
  int64_t rank() const { return std::ssize(shape_); }
  int64_t size() const { return size_; }
  int64_t packed_size() const { return graphmill::packed_size(dtype_, size_); }

  /// Constants of one source have the same elements, whatever their shapes.
  const Source& source() const { return *source_; }
  bool is_in_memory() const;

  Constant reshaped(Ints shape) const;

  Tensor load() const;
  /// A stretch of the flattened elements.
  Tensor read(int64_t first, int64_t count) const;
  /// Visits every chunk with its position, on all cores.
  void for_each_chunk(const std::function<void(int64_t first, const Tensor& chunk)>& visit) const;

  /// Scanned once, and kept.
  const Statistics& statistics() const;
  /// The bytes of a few elements, by which most constants can be told apart. Read once, and kept.
  std::string sample() const;
  /// The value of every element, if they are all equal. It stops reading at the first that is not.
  std::optional<double> uniform_value() const;

  /// The same type, shape and bits. It stops reading at the first difference.
  friend bool operator==(const Constant& a, const Constant& b);

 private:
  DType dtype_;
  Ints shape_;
  int64_t size_;
  std::shared_ptr<const Source> source_;
};

}  // namespace graphmill
