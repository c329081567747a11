#include "backends/coreml/program/forms.h"
#include "ops/algebra.h"
#include "ops/layout.h"
#include "ops/shaping.h"

namespace graphmill::to_coreml {
namespace {

Ints sliced_axes(const Op& op) {
  return normal_axes(op.has("axes") ? op.ints("axes") : iota(0, std::ssize(op.elements("begin"))), op.rank());
}

bool has_constant_bounds(const Op& op) { return op.is_constant("begin") && op.is_constant("end"); }

/// The axes of which Core ML takes one element to be left, although there may be none.
Ints misjudged_axes(const Op& op) {
  const std::vector<ops::SliceRange> ranges = ops::slice_ranges(op);
  Ints axes = sliced_axes(op);
  std::erase_if(axes, [&](int64_t axis) {
    const auto& [first, count, step] = ranges[axis];
    const bool picks_one =
        has_constant_bounds(op) && surely_at_most(count, 1) && !(first == 0 && surely_at_most(1, step));
    return count.is_constant() || !(picks_one || op.shape()[axis] == 1);
  });
  return axes;
}

void slice_form(Call& call) {
  require(misjudged_axes(*call).empty(), "Core ML would take the slice never to be empty");
  const int64_t rank = call->rank();
  const Ints axes = sliced_axes(*call);
  require(has_constant_bounds(*call) || axes == iota(0, rank), "Core ML needs bounds for every axis");
  call.need_rank(1);
  const Shape begins = call->elements("begin");
  const Shape ends = call->elements("end");
  const std::vector<ops::SliceRange> ranges = ops::slice_ranges(*call);
  Ints begin(rank, 0);
  Ints end(rank, 0);
  Ints stride(rank, 1);
  std::vector<bool> begin_mask(rank, true);
  std::vector<bool> end_mask(rank, true);
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const int64_t axis = axes[i];
    const Dim& size = call->shape()[axis];
    const auto& [first, count, step] = ranges[axis];
    stride[axis] = call->has("stride") ? call->ints("stride")[i] : 1;
    const bool is_forward = stride[axis] > 0;
    begin_mask[axis] = first == (is_forward ? 0 : size - 1);
    end_mask[axis] = is_forward ? surely_at_most(size, ends[i]) : surely_at_most(ends[i], -1 - size);
    if (!has_constant_bounds(*call)) continue;
    begin[axis] = first.is_constant() ? first.value() : begins[i].value();
    end[axis] = end_mask[axis] ? 0 : ends[i].value();
  }
  call.pass("x");
  if (has_constant_bounds(*call)) {
    call.set("begin", begin);
    call.set("end", end);
  } else {
    call.pass("begin");
    call.pass("end");
  }
  call.set("stride", stride);
  call.set_constant("begin_mask", Tensor::vector(begin_mask));
  call.set_constant("end_mask", Tensor::vector(end_mask));
}

/// A misjudged axis is gathered at one place or none.
Exprs slice_axis_by_axis(Rewriter& op) {
  const Ints misjudged = misjudged_axes(*op);
  if (misjudged.empty()) return {};
  Expr x = op["x"];
  for (int64_t i = 0; const int64_t axis : sliced_axes(*op)) {
    const auto entry = [&, at = i++](std::string_view name) {
      return op[name] ? sliced(op[name], 0, at, at + 1) : Expr();
    };
    const auto [first, count, step] = ops::slice_ranges(*op)[axis];
    if (!contains(misjudged, axis)) {
      x = ops::slice_by_index(x, entry("begin"), entry("end"), Ints{axis}, entry("stride"));
    } else if (x.dim(axis) == 1) {
      const Expr is_taken = step.value() > 0 ? (entry("begin") <= 0) & (entry("end") > 0) : entry("end") < -1;
      x = gathered(x, ops::range_1d(0, cast_to(is_taken, DType::Int64), 1), axis);
    } else {
      x = gathered(x, ops::range_1d(size_value(op, first), size_value(op, first + count), 1), axis);
    }
  }
  return x;
}

Exprs slice_on_every_axis(Rewriter& op) {
  const int64_t rank = op->rank();
  const Ints axes = sliced_axes(*op);
  if (axes.empty()) return op["x"];
  if (has_constant_bounds(*op) || axes == iota(0, rank)) return {};
  const auto for_every_axis = [&](const Expr& given, int64_t other) {
    Exprs entries(rank, op.ints({other}));
    for (int64_t i = 0; i < std::ssize(axes); ++i) entries[axes[i]] = sliced(cast_to(given, DType::Int64), 0, i, i + 1);
    return concatenated(entries, 0);
  };
  return ops::slice_by_index(op["x"], for_every_axis(op["begin"], 0), for_every_axis(op["end"], to_the_end),
                             iota(0, rank), op["stride"] ? for_every_axis(op["stride"], 1) : Expr());
}

void pad_form(Call& call) {
  call.need_floats();
  call.need_rank(1);
  const std::string& mode = call->text("mode");
  require(mode != "wrap", "Core ML cannot pad by wrapping");
  require(is_natural(*call->operand("pad")), "Core ML cannot pad by a negative amount");
  const Shape amounts = call->elements("pad");
  for (int64_t i = 0; i < std::ssize(amounts) && mode != "constant"; ++i) {
    const Dim room = call->shape()[i / 2] - (mode == "reflect" ? 1 : 0);
    require(amounts[i] == 0 || (i / 2 >= call->rank() - 2 && !surely_at_most(room + 1, amounts[i])),
            "Core ML can {} only on the last two axes, and only once", mode);
  }
  call.pass("x");
  call.pass("pad");
  call.copy({"mode"});
  call.set("constant_val", call->has("constant_val") ? call->real("constant_val") : 0.0);
}

/// For amounts whose sign is not known. The decomposition deals with those that are constant, and with the other modes
/// where the amounts follow from shapes.
Exprs crop_and_then_pad(Rewriter& op) {
  const bool is_native = op->text("mode") == "constant" ? is_float(op->dtype()) && op->is_constant("constant_val")
                                                        : std::ranges::any_of(op->elements("pad"), &Dim::is_unknown);
  if (!is_native || op->is_constant("pad") || is_natural(*op["pad"])) return {};
  const Expr amounts = cast_to(op["pad"], DType::Int64);
  const Expr cuts = ops::minimum(amounts, 0);
  const Expr kept = ops::slice_by_index(op["x"], -sliced(cuts, 0, 0, to_the_end, 2),
                                        ops::shape(op["x"]) + sliced(cuts, 0, 1, to_the_end, 2));
  return op.rebuild({{"x", kept}, {"pad", ops::maximum(amounts, 0)}});
}

/// For amounts that may be 0 at run time, where the decomposition would make an empty border. Each place outside the
/// data reads one further element, which holds the value.
Exprs pad_by_gathers(Rewriter& op) {
  if (op->text("mode") != "constant" || op->is_constant("pad")) return {};
  const Expr amounts = cast_to(op["pad"], DType::Int64);
  const Shape known = amounts->elements();
  Expr x = op["x"];
  for (const int64_t axis : iota(0, x.rank())) {
    if (known[2 * axis] == 0 && known[2 * axis + 1] == 0) continue;
    const Expr size = size_value(op, x.dim(axis));
    const Expr place = ops::range_1d(-gathered(amounts, 2 * axis, 0), size + gathered(amounts, 2 * axis + 1, 0), 1);
    Ints one_more(known.size(), 0);
    one_more[2 * axis + 1] = 1;
    x = gathered(ops::pad(x, one_more, op["constant_val"]), ops::select(place < 0, size, ops::minimum(place, size)),
                 axis);
  }
  return x;
}

}  // namespace

void add_slicing_forms(Forms& forms) {
  forms.add({ops::slice_by_index}, slice_form);
  forms.add({ops::pad}, pad_form);

  forms.add_lowering({ops::slice_by_index}, slice_axis_by_axis);
  forms.add_lowering({ops::slice_by_index}, slice_on_every_axis);
  forms.add_lowering({ops::pad}, crop_and_then_pad);
  forms.add_lowering({ops::pad}, pad_by_gathers);
}

}  // namespace graphmill::to_coreml
