#include "passes/state/padding.h"

#include "ir/captures.h"
#include "ops/algebra.h"
#include "ops/layout.h"
#include "ops/positional.h"
#include "ops/shaping.h"
#include "rewrite/kv_cache.h"

namespace graphmill::state {
namespace {

/// Whether the sizes of its result follow from the values of its operands.
bool takes_sizes(const Op& op) {
  return op.is(ops::range_1d) || op.is(ops::slice_by_index) || op.is(ops::reshape) || op.is(ops::broadcast_to) ||
         op.is(ops::fill) || op.is(ops::tile) || op.is(ops::pad);
}

bool has_constant_elements(const Op& op) {
  return op.result_count() == 1 && op.result().has_symbolic_elements() && is_fixed(op.result().elements());
}

}  // namespace

bool Padder::grows(const Dim& size) const { return mentions(size, {past_.name}); }

Ints Padder::growing_axes(const Value* old) const {
  Ints axes = iota(0, old && old->type().is_tensor() && old->type().has_rank() ? old->rank() : 0);
  std::erase_if(axes, [&](int64_t axis) { return !grows(old->shape()[axis]); });
  return axes;
}

/// The cache itself has room for this call's positions too.
Dim Padder::padded(const Dim& size) const {
  if (size == Dim(past_)) return capacity_;
  return size.substitute(
      [&](const Symbol& symbol) { return symbol.name == past_.name ? capacity_ - length_ : Dim(symbol); });
}

Shape Padder::padded(const Shape& shape) const {
  return map(shape, [&](const Dim& size) { return padded(size); });
}

Expr Padder::size(const Dim& size) {
  if (!grows(size)) return size_value(builder(), size);
  Expr& known = sizes_[format_as(size)];
  if (known) return known;
  const auto with_past = [&](int64_t past) {
    return size.substitute([&](const Symbol& symbol) { return symbol.name == past_.name ? Dim(past) : Dim(symbol); });
  };
  const Dim start = with_past(0);
  const Dim slope = with_past(1) - start;
  require(size == start + slope * Dim(past_), "the size {} does not grow evenly with the cache", size);
  return known = affine(count_, slope == 1 ? Expr() : size_value(builder(), slope),
                        start == 0 ? Expr() : size_value(builder(), start));
}

Expr Padder::sizes(const Shape& shape) {
  return stacked(map(shape, [&](const Dim& one) { return size(one); }), 0);
}

Expr Padder::is_real(const Shape& shape, int64_t axis) {
  const Dim& length = shape[normal_axis(axis, std::ssize(shape))];
  Expr& known = masks_[format_as(length)];
  if (!known) known = positions(builder(), padded(length)) < size(length);
  return along(known, axis, std::ssize(shape));
}

Expr Padder::filled(const Value* old, const Ints& axes, double fill) {
  Expr x = (*this)[old];
  for (const int64_t axis : axes) {
    if (!grows(old->type().dim(axis))) continue;
    const Expr keeps = is_real(old->shape(), axis);
    x = x.dtype() == DType::Bool && fill <= 0 ? keeps & x : ops::select(keeps, x, Tensor::scalar(fill, x.dtype()));
  }
  return x;
}

bool Padder::involves_cache(const Op& op) const {
  const auto is_padded = [&](const Value* value) { return !growing_axes(value).empty(); };
  const auto counts_positions = [&](const Value* value) {
    return value && value->has_symbolic_elements() &&
           std::ranges::any_of(value->elements(), [&](const Dim& element) { return grows(element); });
  };
  return std::ranges::any_of(joined(joined(op.operands(), op.results()), captured_by(op)), is_padded) ||
         (takes_sizes(op) && std::ranges::any_of(op.operands(), counts_positions));
}

/// Whether each true element of its results comes from true elements alone, whatever the padding holds.
bool Padder::is_unaffected(const Op& op) const {
  const OpDef& def = op.def();
  if (def.is_elementwise) {
    const auto lines_up = [&](const Value* operand) {
      return !operand || std::ranges::all_of(iota(-operand->rank(), 0), [&](int64_t axis) {
        const Dim& own = operand->type().dim(axis);
        const Dim& common = op.result().type().dim(axis);
        return own == common || own == 1 || !(grows(own) || grows(common));
      });
    };
    return std::ranges::all_of(op.operands(), lines_up);
  }
  const auto is_padded = [&](int64_t axis) { return grows(op.shape()[axis]); };
  if (def.works_along_axis)
    return !is_padded(op.axis()) && (op.result().rank() == 0 || !grows(op.result().shape()[op.axis()]));
  if (def.is_reduction) return std::ranges::none_of(def.has_operand("axes") ? op.axes() : Ints{op.axis()}, is_padded);
  return op.is(ops::transpose) || op.is(ops::expand_dims) || (op.is(ops::squeeze) && op.has("axes")) ||
         op.is(ops::trilu);
}

bool Padder::can_pad(const Op& op) const { return !involves_cache(op) || is_unaffected(op) || padding_rule(op.def()); }

void Padder::pad(const Op& op) {
  if (has_constant_elements(op) && !op.has_effects()) {
    const Tensor elements = Tensor::of(fixed(op.result().shape()), fixed(op.result().elements()));
    return cloner_->bind(op.result(), builder().constant(elements.cast(op.result().dtype())));
  }
  if (!involves_cache(op)) return cloner_->copy(op);
  require(can_pad(op), "it cannot be made to ignore the positions that are not filled yet");
  builder().set_origin(op.shared_origin());
  if (is_unaffected(op)) {
    cloner_->copy(op);
  } else {
    for (std::size_t i = 0; const Expr& result : padding_rule(op.def())(*this, op))
      cloner_->bind(op.result(i++), result);
  }
  for (const Value* result : op.results()) {
    const Type& type = (*this)[result].type();
    require(std::ranges::all_of(result->shape(), &Dim::is_global) && may_equal(type.shape(), padded(result->shape())),
            "the size of its result, {}, does not follow from the length of the cache", result->type());
  }
}

Expr resized(const Expr& x, int64_t axis, const Dim& size) {
  if (surely_at_most(size, x.dim(axis))) return sliced(x, axis, 0, size);
  Shape zeros = x.shape();
  // Where the rest may be empty, which devices do not allow, there is more of it.
  zeros[normal_axis(axis, x.rank())] = surely_at_most(x.dim(axis) + 1, size) ? size - x.dim(axis) : size;
  return sliced(concatenated({x, full(x.builder(), zeros, 0, x.dtype())}, axis), axis, 0, size);
}

}  // namespace graphmill::state
