#pragma once

#include <vector>

#include "ir/expr.h"

// Indexing as numpy and the frameworks after it spell it. A negative position counts from the end.
namespace graphmill {

/// What stands for one axis in `x[...]`: the slice `begin:end:step`, or the index `begin`, which drops the axis.
struct Subscript {
  bool has_begin = false;
  bool has_end = false;
  int64_t step = 1;
  bool is_index = false;
};

/// Subscripts for the first axes. Their bounds are entries of two integer vectors, so they may be known only at run
/// time.
struct Subscripts {
  std::vector<Subscript> axes;
  Expr begins;
  Expr ends;
};

/// x[subscripts]
Expr subscripted(const Expr& x, const Subscripts& subscripts);
/// `x` after x[subscripts] = values, which have the shape of that part.
Expr assigned(const Expr& x, const Subscripts& subscripts, const Expr& values);

/// x[begin:begin + size] along every axis, for two int64 vectors. A size of -1 reaches to the end.
Expr sliced_by_size(const Expr& x, const Expr& begin, const Expr& size);

/// numpy's `take` along `axis`, for each position in the first `batch_dims` axes, which `x` and `indices` share.
Expr taken(const Expr& x, const Expr& indices, int64_t axis, int64_t batch_dims = 0);

}  // namespace graphmill
