#include "frontends/tensorflow/item.h"

#include "ops/algebra.h"
#include "ops/shaping.h"

namespace graphmill::from_tensorflow {
namespace {

template <class T>
const T& expect(const Item& item, std::string_view wanted) {
  if (const T* found = item.get_if<T>()) return *found;
  if (const auto* failure = item.get_if<Error>()) throw Error(*failure);
  fail("needs {}, not {}", wanted,
       item.get_if<List>()   ? "a list"
       : item.get_if<Expr>() ? "a tensor"
                             : "complex numbers");
}

}  // namespace

const Expr& Item::tensor() const { return expect<Expr>(*this, "a tensor of real numbers"); }
const Complex& Item::complex() const { return expect<Complex>(*this, "complex numbers"); }
const List& Item::list() const { return expect<List>(*this, "a list"); }

Expr List::length() const { return rows ? gathered(ops::shape(rows), 0, 0) : planned_length; }

List List::with_rows(const Shape& element) const {
  if (rows) return *this;
  Exprs sizes = unsqueezed(planned_length, {0});
  if (!element.empty()) sizes.push_back(shape_value(planned_length.builder(), element));
  List filled = *this;
  filled.rows = ops::fill(concatenated(sizes, 0), Tensor::scalar(0, dtype));
  return filled;
}

}  // namespace graphmill::from_tensorflow
