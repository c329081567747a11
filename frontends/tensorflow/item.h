#pragma once

#include <functional>
#include <variant>

#include "ir/builder.h"

// What an edge of a TensorFlow graph carries, in terms of the IR's tensors.
namespace graphmill::from_tensorflow {

struct Complex {
  Expr real;
  Expr imaginary;
};

/// A TensorList or a TensorArray, held as one tensor with a row for each element, which every backend can carry through
/// a loop. A graph need not say what shape the elements have, so there may be no rows until the first is written.
struct List {
  DType dtype;
  Expr planned_length;  // an int64 scalar, for as long as there are no rows
  Expr rows;
  bool grows = false;           // a write past the end extends it
  bool has_open_shape = false;  // sizes that were not known when the rows were made are 1, until a write widens them

  Expr length() const;
  /// With rows of zeros for elements of this shape, unless it has rows already.
  List with_rows(const Shape& element) const;
};

/// An Error stands for a value that could not be imported. Graphs are full of strings, tables and gradients that no
/// output needs, so it is thrown only by asking for the value.
class Item : public std::variant<Expr, Complex, List, Error> {
 public:
  using variant::variant;

  template <class T>
  const T* get_if() const {
    return std::get_if<T>(this);
  }
  /// Each refuses another kind. An absent operand is an empty tensor.
  const Expr& tensor() const;
  const Complex& complex() const;
  const List& list() const;
};

class Items : public std::vector<Item> {
 public:
  using vector::vector;
  Items(vector<Item> all) : vector(std::move(all)) {}
  Items(const std::vector<Expr>& tensors) : vector(tensors.begin(), tensors.end()) {}
  Items(const Expr& only) : vector(1, only) {}
  Items(const Complex& only) : vector(1, only) {}
  Items(const List& only) : vector(1, only) {}
};

}  // namespace graphmill::from_tensorflow
