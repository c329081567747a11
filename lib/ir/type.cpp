#include "ir/type.h"

#include <algorithm>

namespace graphmill {
namespace {

bool say_the_same(const Dim& a, const Dim& b) { return a == b || (a.is_unknown() && b.is_unknown()); }

Dim either(const Dim& a, const Dim& b) { return a == b ? a : Dim::unknown(); }

}  // namespace

bool is_fixed(const Shape& shape) { return std::ranges::all_of(shape, &Dim::is_constant); }

Ints fixed(const Shape& shape) {
  return map(shape, [](const Dim& dim) { return dim.value(); });
}

Dim product(const Shape& shape) { return std::accumulate(shape.begin(), shape.end(), Dim(1), std::multiplies()); }

Shape broadcast(const Shape& a, const Shape& b) {
  Shape result = a.size() >= b.size() ? a : b;
  at([&] { return fmt::format("shapes {} and {}", a, b); },
     [&] {
       for (std::size_t i = 1; i <= std::min(a.size(), b.size()); ++i) {
         result[result.size() - i] = broadcast(a[a.size() - i], b[b.size() - i]);
       }
     });
  return result;
}

bool may_equal(const Shape& a, const Shape& b) { return std::ranges::equal(a, b, std::not_fn(surely_differ)); }

int64_t normal_axis(int64_t axis, int64_t rank) {
  require(axis >= -rank && axis < rank, "axis {} is out of range for rank {}", axis, rank);
  return axis < 0 ? axis + rank : axis;
}

Ints normal_axes(const Ints& axes, int64_t rank) {
  Ints result;
  for (const int64_t axis : axes) {
    require(!contains(result, normal_axis(axis, rank)), "{} names an axis twice", axes);
    result.push_back(normal_axis(axis, rank));
  }
  return result;
}

Type Type::list(const Type& element, const Dim& length) {
  Type type = element.without_local_dims();  // elements made at different times may differ in these
  type.length_ = length;
  return type;
}

DType Type::dtype() const {
  if (!dtype_) throw NotKnown("needs the type of a value that comes from an op without a definition");
  return *dtype_;
}

const Shape& Type::shape() const {
  if (!shape_)
    throw NotKnown("needs the rank of a value whose rank is not known",
                   "if that follows from the sizes of the inputs, fix them all with --input");
  return *shape_;
}

Type Type::element() const {
  Type type = *this;
  type.length_.reset();
  return type;
}

Type Type::with_dtype(DType dtype) const {
  Type type = *this;
  type.dtype_ = dtype;
  return type;
}

Type Type::map_dims(const std::function<Dim(const Dim&)>& change) const {
  Type type = *this;
  if (shape_) type.shape_ = map(*shape_, change);
  if (length_) type.length_ = change(*length_);
  return type;
}

Type Type::without_local_dims() const {
  return map_dims([](const Dim& dim) { return dim.is_global() ? dim : Dim::unknown(); });
}

bool operator==(const Type& a, const Type& b) {
  return a.dtype_ == b.dtype_ && a.has_rank() == b.has_rank() && a.is_list() == b.is_list() &&
         (!a.shape_ || std::ranges::equal(*a.shape_, *b.shape_, say_the_same)) &&
         (!a.length_ || say_the_same(*a.length_, *b.length_));
}

bool may_equal(const Type& a, const Type& b) {
  if (a.is_unknown() || b.is_unknown()) return true;
  if (a.dtype() != b.dtype() || a.is_list() != b.is_list()) return false;
  return a.is_list() || !a.has_rank() || !b.has_rank() || may_equal(a.shape(), b.shape());
}

Type either(const Type& a, const Type& b) {
  if (a.is_unknown() || b.is_unknown()) return {};
  require(a.dtype() == b.dtype() && a.is_list() == b.is_list(), "a value cannot be both {} and {}", a, b);
  if (a.is_list()) {
    const Type element = a.length() == 0   ? b.element()
                         : b.length() == 0 ? a.element()
                                           : either(a.element(), b.element());
    return Type::list(element, either(a.length(), b.length()));
  }
  if (!a.has_rank() || !b.has_rank() || a.rank() != b.rank()) return Type::unranked(a.dtype());
  return {a.dtype(), map(iota(0, a.rank()), [&](int64_t axis) { return either(a.dim(axis), b.dim(axis)); })};
}

std::string format_as(const Type& type) {
  if (type.is_unknown()) return "?";
  if (type.is_list()) return fmt::format("list<{}, {}>", type.element(), type.length());
  return type.has_rank() ? fmt::format("{}{}", type.dtype(), type.shape()) : fmt::format("{}[*]", type.dtype());
}

}  // namespace graphmill
