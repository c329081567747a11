#pragma once

#include <functional>

#include "frontends/pytorch/values/ivalue.h"

namespace graphmill::from_pytorch {

/// The steps between the elements of a tensor in PyTorch's memory, if they are known. They decide whether `reshape`
/// and `contiguous` give a view or a copy, and nothing else.
using Strides = std::optional<Shape>;

/// How a tensor follows from the one that it is a view of.
struct View {
  std::function<Expr(const Expr& whole)> take;
  /// The whole after the part is replaced. It may be left out, at the cost of a scatter of every element.
  std::function<Expr(const Expr& whole, const Expr& part)> put;
};

/// The values that a quantised tensor can take.
struct Grid {
  Expr scale;
  Expr zero_point;
};

/// A tensor as PyTorch sees it: a storage, or a view of another tensor. Read and write it through aliasing.h.
struct TensorImpl {
  Cell* storage = nullptr;
  Type type;
  Strides strides;
  std::optional<Grid> grid;  // a quantised tensor is held as its real values
  bool is_number = false;    // it promotes as a Python number does
  int64_t view_count = 0;

  TensorImpl* base = nullptr;
  View view;
  /// A view's elements, for as long as its storage holds `seen` and `scope` is open.
  Expr cached;
  const Value* seen = nullptr;
  int64_t scope = 0;
};

}  // namespace graphmill::from_pytorch
