#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ir/dim.h"
#include "tensor/dtype.h"

namespace graphmill {

using Shape = std::vector<Dim>;

inline Shape to_shape(const Ints& sizes) { return {sizes.begin(), sizes.end()}; }
inline Shape unknown_shape(int64_t rank) { return Shape(rank, Dim::unknown()); }
bool is_fixed(const Shape& shape);
/// Throws NotKnown unless every size is constant.
Ints fixed(const Shape& shape);
Dim product(const Shape& shape);
/// As numpy does it. Refuses shapes that are sure to clash.
Shape broadcast(const Shape& a, const Shape& b);
/// Whether the shapes could be the same at run time.
bool may_equal(const Shape& a, const Shape& b);

/// An axis in [0, rank), from one that may count from the end. Refuses one outside the rank, or named twice.
int64_t normal_axis(int64_t axis, int64_t rank);
Ints normal_axes(const Ints& axes, int64_t rank);

/// A tensor, a list of tensors, or unknown. A tensor's rank may be unknown too.
class Type {
 public:
  Type() = default;
  Type(DType dtype, std::optional<Shape> shape) : dtype_(dtype), shape_(std::move(shape)) {}
  static Type unranked(DType dtype) { return {dtype, std::nullopt}; }
  static Type scalar(DType dtype) { return {dtype, Shape()}; }
  static Type list(const Type& element, const Dim& length);

  bool is_unknown() const { return !dtype_; }
  bool is_tensor() const { return dtype_ && !length_; }
  bool is_list() const { return length_.has_value(); }
  bool has_rank() const { return shape_.has_value(); }
  bool is_fixed() const { return is_tensor() && shape_ && graphmill::is_fixed(*shape_); }
  /// Whether it is a tensor of this element type.
  bool holds(DType dtype) const { return is_tensor() && dtype_ == dtype; }

  /// For a list, these describe the elements. They throw NotKnown.
  DType dtype() const;
  const Shape& shape() const;
  int64_t rank() const { return std::ssize(shape()); }
  const Dim& dim(int64_t axis) const { return shape()[normal_axis(axis, rank())]; }

  Type element() const;
  const Dim& length() const { return length_.value(); }

  Type with_dtype(DType dtype) const;
  Type map_dims(const std::function<Dim(const Dim&)>& change) const;
  /// With unknowns for the sizes that mean something only where the value is defined.
  Type without_local_dims() const;

  /// Whether the two say the same, unknowns included.
  friend bool operator==(const Type& a, const Type& b);

 private:
  std::optional<DType> dtype_;
  std::optional<Shape> shape_;
  std::optional<Dim> length_;
};

using Types = std::vector<Type>;

/// Whether one value could have both types.
bool may_equal(const Type& a, const Type& b);

/// What is known of a value that has either type. Refuses different element types.
Type either(const Type& a, const Type& b);

/// `fp32[batch, 3]`, `fp32[*]` for an unknown rank, `list<fp32[3], 2>`, `?`.
std::string format_as(const Type& type);

}  // namespace graphmill

template <>
struct fmt::formatter<graphmill::Type> : graphmill::UnquotedFormatter {};
