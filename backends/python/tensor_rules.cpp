// Shapes, slices, indices, reductions and lists.

#include "backends/python/rules.h"
#include "lower/shapes.h"
#include "ops/determinant.h"
#include "ops/indexing.h"
#include "ops/layout.h"

#include "ops/list.h"
#include "ops/positional.h"
#include "ops/reduction.h"
#include "ops/shaping.h"

namespace graphmill::python {
namespace {

/// Axes as one argument.
Code axes_argument(RuleContext& op) {
  if (!op->type("axes").is_fixed()) return op("{axes}.tolist()");
  const Codes axes = op.numbers("axes");
  return axes.size() == 1 ? axes[0] : tuple(axes);
}

Code reshape(RuleContext& op) {
  if (!op->type("shape").is_fixed()) {
    return op(op->flag("copy_zeros") ? "{x}.reshape(with_sizes_of({x}, {shape}.tolist()))"
                                     : "{x}.reshape({shape}.tolist())");
  }
  const Shape given = op->elements("shape");
  Codes sizes = op.numbers("shape");
  for (const int64_t axis : iota(0, std::ssize(sizes))) {
    if (lowering::may_copy_size(*op, axis))
      sizes[axis] = given[axis] == 0 ? op.size(axis) : fill("{} or {}", {sizes[axis], op.size(axis)});
  }
  return sizes.empty() ? op("{x}.reshape([])") : op("{x}.reshape({})", {op.use("sizes", {listed(sizes)})});
}

Code squeeze(RuleContext& op) {
  if (!op->has("axes")) return op("{x}.squeeze()");
  return op->type("axes").is_fixed() && product(op->shape("axes")) == 0 ? op["x"]
                                                                        : op("{x}.squeeze({})", {axes_argument(op)});
}

Code expand_dims(RuleContext& op) {
  if (product(op->shape("axes")) == 1) return op("{x}.unsqueeze({#axes})");
  if (!op->is_constant("axes")) return op("unsqueeze({x}, [{*axes}])");
  const Ints axes = normal_axes(op->ints("axes"), op->result().rank());
  Codes index(op->result().rank(), ":");
  for (const int64_t axis : axes) index[axis] = "None";
  while (!index.empty() && index.back() == ":") index.pop_back();
  return index.empty() ? op["x"] : op("{x}[{}]", {listed(index)});
}

/// A 1 in the shape keeps the size that `x` has, which frameworks spell -1.
Code broadcast_to(RuleContext& op) {
  const Code general = "{x}.expand({lib}.{broadcast_shape}({x}.shape, [{*shape}]))";
  if (!op->type().has_rank() || !op->type("shape").is_fixed()) return op(general);
  Shape wanted = op->elements("shape");
  Codes sizes = op.numbers("shape");
  while (std::ssize(sizes) < op->rank()) {
    wanted.insert(wanted.begin(), 1);
    sizes.insert(sizes.begin(), "1");
  }
  for (const int64_t axis : iota(0, op->rank())) {
    const Dim& has = op->shape()[axis];
    const std::size_t i = sizes.size() - op->rank() + axis;
    if (wanted[i] == 1 || has == wanted[i] || surely_differ(has, 1)) {
      sizes[i] = "-1";
    } else if (has != 1 && !surely_differ(wanted[i], 1)) {
      return op(general);
    }
  }
  return sizes == Codes(op->rank(), "-1") ? op["x"] : op("{x}.expand({})", {op.use("sizes", {listed(sizes)})});
}

/// Python clamps the ends of a slice as the op does, as long as it runs forwards.
Code slice(RuleContext& op) {
  const Code general = "take_slices({x}, [{*begin}], [{*end}], {}, {})";
  const auto optional = [&](const char* name) {
    return op->has(name) ? "[" + op(fmt::format("{{*{}}}", name)) + "]" : "None";
  };
  if (!op->is_constant("axes") || !op->is_constant("stride") || !op->type("begin").is_fixed())
    return op(general, {optional("axes"), optional("stride")});
  const Codes begins = op.numbers("begin");
  const Codes ends = op.numbers("end");
  const Shape starts = op->elements("begin");
  const Shape stops = op->elements("end");
  const Ints axes = op->has("axes") ? op->ints("axes") : iota(0, std::ssize(begins));
  const Ints steps = op->has("stride") ? op->ints("stride") : Ints(axes.size(), 1);
  Codes index;
  Ints flipped;
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const bool has_rank = op->type().has_rank();
    if (!has_rank && axes[i] < 0) return op(general, {optional("axes"), optional("stride")});
    const std::size_t axis = has_rank ? normal_axis(axes[i], op->rank()) : axes[i];
    const Dim size = has_rank ? op->shape()[axis] : Dim::unknown();
    if (steps[i] == -1 && has_rank && ops::slice_ranges(*op)[axis].count == size) {
      flipped.push_back(static_cast<int64_t>(axis));
      continue;
    }
    if (steps[i] < 0 || steps[i] > largest_dim) return op(general, {optional("axes"), optional("stride")});
    const bool from_start = starts[i] == 0 || surely_at_most(starts[i], -largest_dim);
    const bool to_end = surely_at_most(size, stops[i]) || surely_at_most(largest_dim, stops[i]);
    index.resize(std::max(index.size(), axis + 1), ":");
    index[axis] = fmt::format("{}:{}{}", from_start ? "" : begins[i], to_end ? "" : ends[i],
                              steps[i] == 1 ? "" : fmt::format(":{}", steps[i]));
  }
  if (index.size() > 2 && op->type().has_rank() && std::ssize(index) == op->rank() &&
      std::ranges::count(index, ":") == op->rank() - 1 && index.back() != ":")
    index = {"...", index.back()};
  const Code part = index.empty() ? op["x"] : op("{x}[{}]", {listed(index)});
  return flipped.empty() ? part : fill("{}.flip({})", {part, attribute_literal(flipped)});
}

/// Frameworks refuse a range that ends before it starts.
Code range(RuleContext& op) {
  const bool ascends = !is_float(op->dtype()) && op->operand("step")->scalar() > 0 &&
                       surely_at_most(op->elements("start")[0], op->elements("end")[0]);
  if (!ascends) return op("count_from({#start}, {#end}, {#step}, {new})");
  if (op->operand("step")->scalar() != 1) return op("{lib}.arange({#start}, {#end}, {#step}, {new})");
  return op(op->operand("start")->scalar() == 0 ? "{lib}.arange({#end}, {new})"
                                                : "{lib}.arange({#start}, {#end}, {new})");
}

Code fill_with(RuleContext& op) {
  if (!op->is_constant("value")) return "";
  const Code value = op.emitter().known_numbers(*op->operand("value")).value_or(op.numbers("value"))[0];
  if (op->real("value") == 0 || op->real("value") == 1)
    return op("{lib}.{}([{*shape}], {new})", {op->real("value") == 0 ? "zeros" : "ones"});
  return op("{lib}.full([{*shape}], {}, {new})", {value});
}

Code split(RuleContext& op) {
  return op->result_count() == 1 ? op["x"] : op("{x}.split([{*split_sizes}], {dim}={axis})");
}

Code product_over_axes(RuleContext& op) {
  Ints axes = op->axes();
  std::ranges::sort(axes, std::greater());
  Code x = op["x"];
  for (const int64_t axis : axes)
    x = op("{}.prod({dim}={}, {})", {x, std::to_string(axis), keyword("keepdim", op("{keep_dims}"), "False")});
  return op->dtype() == DType::Int64 || is_float(op->dtype()) ? x : op.cast(x, op->dtype());
}

Rule position_of(const char* method) {
  return [method](RuleContext& op) {
    if (op->flag("select_last")) return Code();
    return op("{x}.{}({dim}={axis}, {})", {method, keyword("keepdim", op("{keep_dims}"), "False")});
  };
}

Code scan(RuleContext& op) {
  Code x = op["x"];
  if (op->flag("reverse")) x = op("{}.flip([{#axis}])", {x});
  if (op->flag("exclusive")) x = op("shifted({}, {#axis}, {})", {x, op->is(ops::cumsum) ? "0" : "1"});
  x = op("{}.{}({#axis})", {x, op->name()});
  if (op->flag("reverse")) x = op("{}.flip([{#axis}])", {x});
  return op->dtype() == DType::Int64 || is_float(op->dtype()) ? x : op.cast(x, op->dtype());
}

Code trilu(RuleContext& op) {
  return op("{lib}.{}({x}, {})", {op->flag("upper") ? "triu" : "tril", op->has("k") ? op.number("k") : ""});
}

Code list_insert(RuleContext& op) {
  return op(op->has("index") ? "[*{ls}[:{#index}], {value}, *{ls}[{#index}:]]" : "[*{ls}, {value}]");
}

}  // namespace

Code subscript(const Code& tensor, int64_t axis, const Code& index) {
  if (axis < 0) return fill("{}[..., {}]", {tensor, listed(joined({index}, Codes(-axis - 1, ":")))});
  return fill("{}[{}]", {tensor, listed(joined(Codes(axis, ":"), {index}))});
}

Code wrapped_indices(RuleContext& op, std::string_view operand, int64_t axis) {
  const Constant* indices = op->operand(operand)->constant();
  return indices && indices->statistics().min >= 0 ? op[operand]
                                                   : invocation("from_front", {op[operand], op.size(axis)});
}

Code reduction(RuleContext& op, std::string_view name) {
  const Code keeps = keyword("keepdim", op("{keep_dims}"), "False");
  Code result;
  if (op->has("axes") && !op->type("axes").is_fixed()) {
    result = op("{x}.{}({dim}={axes}.tolist(), {}) if len({axes}) else {x}", {Code(name), keeps});
  } else if (op->has("axes") ? product(op->shape("axes")) == 0 : op->type().has_rank() && op->rank() == 0) {
    return op["x"];
  } else if (op->has("axes")) {
    result = op("{x}.{}({dim}={}, {})", {Code(name), axes_argument(op), keeps});
  } else {
    result = op("{x}.{}({})",
                {Code(name), keeps.empty() ? "" : op("{dim}={}, {}", {tuple(integer_literals(op->axes())), keeps})});
  }
  const bool widens = name == "sum" && op->dtype() != DType::Int64 && !is_float(op->dtype());
  return widens ? op.cast(result, op->dtype()) : result;
}

std::optional<Codes> padding_from(RuleContext& op, int64_t first) {
  const Shape amounts = op->elements("pad");
  const Codes numbers = op.numbers("pad");
  if (first < 0 || sublist(amounts, 0, 2 * first) != Shape(2 * first, 0)) return std::nullopt;
  Codes reversed;
  for (int64_t axis = op->rank() - 1; axis >= first; --axis)
    reversed = joined(reversed, sublist(numbers, 2 * axis, 2 * axis + 2));
  return reversed;
}

bool has_room_to_pad(const Op& op) {
  const Shape amounts = op.elements("pad");
  return std::ranges::all_of(iota(0, std::ssize(amounts)), [&](int64_t i) {
    const bool is_too_wide =
        op.text("mode") != "replicate" && amounts[i] != 0 && surely_at_most(op.shape()[i / 2], amounts[i]);
    return surely_at_most(0, amounts[i]) && !is_too_wide;
  });
}

Code padded_by_index(RuleContext& op) {
  const bool is_known = std::ranges::none_of(op->elements("pad"), &Dim::is_unknown);
  return is_known ? "" : op("pad_by_index({x}, [{*pad}], {mode})");
}

Rules tensor_rules() {
  return {
      {&ops::shape, [](RuleContext& op) { return op.use("tensor", {op("list({x}.shape)"), op("{new}")}); }},
      {&ops::reshape, reshape},
      {&ops::squeeze, squeeze},
      {&ops::expand_dims, expand_dims},
      {&ops::broadcast_to, broadcast_to},
      {&ops::tile,
       [](RuleContext& op) { return op->type().has_rank() && op->rank() == 0 ? op["x"] : op("{x}.tile([{*reps}])"); }},
      {&ops::fill, fill_with},
      {&ops::range_1d, range},
      {&ops::concat, "{lib}.{concat}([{*values}], {dim}={axis})"},
      {&ops::split, split},
      {&ops::slice_by_index, slice},
      {&ops::trilu, trilu},
      {&ops::non_zero,
       [](RuleContext& op) { return op->rank() > 0 ? op("{x}.nonzero()") : op("{x}.reshape([1]).nonzero()[:, :0]"); }},

      {&ops::reduce_sum, [](RuleContext& op) { return reduction(op, "sum"); }},
      {&ops::reduce_mean, [](RuleContext& op) { return is_float(op->dtype()) ? reduction(op, "mean") : ""; }},
      {&ops::reduce_prod,
       [](RuleContext& op) {
         return op->is_constant("axes") ? product_over_axes(op) : op("product_over({x}, [{*axes}], {keep_dims})");
       }},
      {&ops::reduce_argmax, position_of("argmax")},
      {&ops::reduce_argmin, position_of("argmin")},
      {&ops::cumsum, scan},
      {&ops::cumprod, scan},
      {&ops::topk,
       [](RuleContext& op) {
         return op("top_k({x}, {#k}, {axis}, {})", {op->flag("ascending") ? "descending=False" : ""});
       }},

      {&ops::det, "{lib}.linalg.det({x})"},

      {&ops::make_list, "[{*values}]"},
      {&ops::list_insert, list_insert},
      {&ops::list_erase,
       [](RuleContext& op) { return op(op->has("index") ? "without({ls}, {#index})" : "{ls}[:-1]"); }},
      {&ops::list_read, "{ls}[{#index}]"},
      {&ops::list_length, [](RuleContext& op) { return op.use("tensor", {op("len({ls})"), op("{new}")}); }},
      {&ops::list_concat,
       [](RuleContext& op) {
         return op("{lib}.{}({ls}, {dim}={axis})", {op(op->flag("new_axis") ? "stack" : "{concat}")});
       }},
  };
}

}  // namespace graphmill::python
