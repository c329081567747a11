#pragma once

#include <algorithm>
#include <cassert>
#include <cstddef>
#include <memory>
#include <span>
#include <vector>

#include "support/lists.h"
#include "tensor/convert.h"
#include "tensor/dtype.h"

namespace graphmill {

/// The product of the sizes. Refuses a negative size, and a product that no file could hold.
int64_t element_count(const Ints& shape);

/// A dense row-major array in memory. Copies share their elements, so write only to a tensor that you have just made.
class Tensor {
 public:
  Tensor() : Tensor(DType::Float32, {0}) {}
  /// All bits zero.
  Tensor(DType dtype, Ints shape);
  static Tensor uninitialised(DType dtype, Ints shape);

  template <class T>
  static Tensor of(Ints shape, const std::vector<T>& values) {
    Tensor tensor = uninitialised(dtype_of<T>(), std::move(shape));
    assert(tensor.size() == std::ssize(values));
    std::copy(values.begin(), values.end(), tensor.data<T>().begin());
    return tensor;
  }
  template <class T>
  static Tensor vector(const std::vector<T>& values) {
    return of<T>({std::ssize(values)}, values);
  }
  template <class T>
  static Tensor scalar(T value, DType dtype = dtype_of<T>()) {
    return of<T>({}, {value}).cast(dtype);
  }

  DType dtype() const { return dtype_; }
  const Ints& shape() const { return shape_; }
  int64_t rank() const { return std::ssize(shape_); }
  int64_t size() const { return size_; }

  std::span<std::byte> bytes() const { return {bytes_.get(), static_cast<std::size_t>(size_ * byte_width(dtype_))}; }
  /// The elements in place: T must be their type.
  template <class T>
  std::span<T> data() const {
    assert(sizeof(T) == byte_width(dtype_));
    return {reinterpret_cast<T*>(bytes_.get()), static_cast<std::size_t>(size_)};
  }
  /// The elements, converted to T.
  template <class T>
  std::vector<T> values() const {
    const Tensor converted = cast(dtype_of<T>());
    return {converted.data<T>().begin(), converted.data<T>().end()};
  }
  /// The only element, converted to T.
  template <class T>
  T item() const {
    require(size_ == 1, "expected a single value, not a tensor of shape {}", shape_);
    return cast(dtype_of<T>()).template data<T>()[0];
  }

  Tensor reshaped(Ints shape) const;
  /// The same bits, read as another type of the same width.
  Tensor reinterpreted(DType dtype) const;
  Tensor cast(DType dtype, Overflow overflow = Overflow::Allow) const;
  Tensor copy() const;

  /// The same type, shape and bits.
  friend bool operator==(const Tensor& a, const Tensor& b);

 private:
  Tensor(DType dtype, Ints shape, std::shared_ptr<std::byte[]> bytes);

  DType dtype_;
  Ints shape_;
  int64_t size_;
  std::shared_ptr<std::byte[]> bytes_;
};

}  // namespace graphmill
