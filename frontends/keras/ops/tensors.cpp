#include "frontends/keras/call.h"
#include "import/numpy_indexing.h"
#include "ops/indexing.h"
#include "ops/layout.h"
#include "ops/positional.h"
#include "ops/shaping.h"
#include "support/text.h"

// Ops that move elements about, under the same kinds of names as in arithmetic.cpp.
namespace graphmill::from_keras {
namespace {

using Kind = Argument::Kind;

Expr integers(const Call& call, const Argument& argument) { return cast_to(call.tensor(argument), DType::Int64); }

/// Keras 3 writes None for a size that it does not know, which is the batch if it comes first.
Expr sizes_for(const Call& call, const Argument& sizes) {
  if (sizes.kind != Kind::List) return reshaped(integers(call, sizes), {-1});
  Exprs entries{call.builder().ints({})};
  for (const Argument& size : sizes.items)
    entries.push_back(size ? reshaped(integers(call, size), {1}) : call.builder().ints({-1}));
  return concatenated(entries, 0);
}

/// x[key]. A slice is a dictionary.
Expr get_item(Call& call) {
  Expr x = call.x();
  std::vector<Argument> keys = call.argument(1, "key slice_spec").one_or_more();
  if (keys.empty() && !call.argument(1, "key slice_spec")) keys.emplace_back();
  const auto takes_axis = [](const Argument& key) { return key && key.kind != Kind::Ellipsis; };
  const auto is_array = [](const Argument& key) {
    return key.kind == Kind::List || (key.value && key.value.rank() > 0);
  };
  if (keys.size() == 1 && keys[0].value && is_integer(keys[0].value.dtype())) return gathered(x, keys[0].value, 0);
  if (std::ranges::any_of(keys, is_array)) return {};

  Subscripts subscripts;
  Exprs begins;
  Exprs ends;
  Ints new_axes;
  int64_t result_axis = 0;
  const auto bound = [&](const Argument& given) {
    return given ? reshaped(integers(call, given), {1}) : call.builder().ints({0});
  };
  const auto add = [&](const Argument& begin, const Argument& end, int64_t step, bool is_index) {
    subscripts.axes.push_back({static_cast<bool>(begin), static_cast<bool>(end), step, is_index});
    begins.push_back(bound(begin));
    ends.push_back(bound(end));
    result_axis += is_index ? 0 : 1;
  };
  for (const Argument& key : keys) {
    if (key.kind == Kind::Ellipsis) {
      for (int64_t i = std::ranges::count_if(keys, takes_axis); i < x.rank(); ++i) add({}, {}, 1, false);
    } else if (key.kind == Kind::Dictionary) {
      add(key["start"], key["stop"], key["step"].integer(1), false);
    } else if (key) {
      add(key, {}, 1, true);
    } else {
      new_axes.push_back(result_axis++);
    }
  }
  if (!begins.empty()) x = subscripted(x, {subscripts.axes, concatenated(begins, 0), concatenated(ends, 0)});
  return unsqueezed(x, new_axes);
}

Exprs parts_of(const Call& call) { return in_common_type(call, call.argument(0, "xs values").one_or_more()); }

Expr transpose(Call& call) {
  const Argument given = call.argument(1, "axes perm");
  Ints backwards = iota(0, call.x().rank());
  std::ranges::reverse(backwards);
  return transposed(call.x(), given ? given.ints() : backwards);
}

Expr swap_axes(Call& call) {
  Ints perm = iota(0, call.x().rank());
  const auto axis = [&](std::string_view key) { return normal_axis(call[key].integer(), std::ssize(perm)); };
  std::swap(perm[axis("axis1")], perm[axis("axis2")]);
  return transposed(call.x(), perm);
}

/// A list gives Keras 3 the places to cut at, and TensorFlow the sizes of the parts.
Exprs split(Call& call) {
  constexpr int64_t most_parts = 4096;
  const Expr x = call.x();
  const int64_t axis = call["axis"].integer(0);
  const Argument how = call.argument(1, "indices_or_sections num_or_size_splits");
  if (how.kind != Kind::List) {
    require(how.integer() > 0 && how.integer() <= most_parts, "cannot split into {} parts", how.integer());
    return chunks(x, axis, how.integer());
  }
  if (call.is_keras3()) {
    const Ints cuts = joined(joined({0}, how.ints()), {to_the_end});
    return map(iota(1, std::ssize(cuts)), [&](int64_t i) { return sliced(x, axis, cuts[i - 1], cuts[i]); });
  }
  Shape sizes = to_shape(how.ints());
  if (const auto open = std::ranges::find(sizes, -1); open != sizes.end())
    *open = x.dim(axis) - std::accumulate(sizes.begin(), sizes.end(), Dim(1));
  return ops::split.all({x, shape_value(call.builder(), sizes)}, {{"axis", axis}});
}

Exprs unstack(Call& call) {
  constexpr int64_t most_parts = 4096;
  const int64_t axis = call["axis"].integer(0);
  const int64_t count = call.x().dim(axis).value();
  require(count <= most_parts, "cannot unstack {} parts", count);
  return map(iota(0, count), [&](int64_t i) { return gathered(call.x(), i, axis); });
}

Expr pad(Call& call) {
  const Expr x = call.x();
  Ints amounts = call.argument(1, "pad_width paddings").ints();
  if (amounts.size() <= 2 && !amounts.empty())
    amounts = map(iota(0, 2 * x.rank()), [&](int64_t i) { return amounts[i % amounts.size()]; });
  const std::string mode = lower_case(call["mode"].text("constant"));
  if (mode == "reflect") return ops::pad({x, amounts}, {{"mode", mode}});
  const Argument value = call.is_keras3() ? call.argument(1, "constant_values") : call["constant_values"];
  if (mode != "constant") return {};
  return ops::pad(x, amounts, value ? cast_to(call.tensor(value), x.dtype()) : Expr());
}

/// numpy lines the two up from the right.
Expr tile(Call& call) {
  const Expr given = sizes_for(call, call.argument(1, "repeats multiples"));
  const int64_t extra = given.dim(0).value() - call.x().rank();
  const Expr ones = call.builder().ints(Ints(std::max<int64_t>(-extra, 0), 1));
  return ops::tile(unsqueezed(call.x(), iota(0, extra)), concatenated({ones, given}, 0));
}

Expr repeat(Call& call) {
  const Argument times = call.argument(1, "repeats");
  if (times.kind != Kind::Scalar) return {};
  const Argument axis = call["axis"];
  return repeated(axis ? call.x() : reshaped(call.x(), {-1}), axis.integer(0), times.ints(1, 1)[0]);
}

Expr flip(Call& call) {
  Expr x = call.x();
  for (const int64_t axis : call["axis"] ? call["axis"].ints() : iota(0, x.rank())) x = reversed(x, axis);
  return x;
}

Expr roll(Call& call) {
  const Ints axes = call["axis"].ints();
  const Ints shifts = call["shift"].ints();
  if (axes.empty() || shifts.size() != axes.size()) return {};
  Expr x = call.x();
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const int64_t size = std::max<int64_t>(x.dim(axes[i]).value(), 1);
    const int64_t cut = (size - shifts[i] % size) % size;
    x = concatenated({sliced(x, axes[i], cut, to_the_end), sliced(x, axes[i], 0, cut)}, axes[i]);
  }
  return x;
}

Expr take(Call& call) {
  const Argument axis = call["axis"];
  const int64_t batch_dims = call["batch_dims"].integer(0);
  const Expr x = axis || !call.is_keras3() ? call.x() : reshaped(call.x(), {-1});
  return taken(x, integers(call, call.argument(1, "indices")), axis.integer(batch_dims), batch_dims);
}

/// The two broadcast along the other axes.
Expr take_along_axis(Call& call) {
  if (!call["axis"]) return {};
  const Expr indices = integers(call, call.argument(1, "indices"));
  const int64_t axis = normal_axis(call["axis"].integer(), call.x().rank());
  const auto others = [&](const Expr& x) {
    require(x.rank() == call.x().rank(), "the indices must have the rank of {}", call.x().type());
    return joined(joined(sublist(x.shape(), 0, axis), {1}), sublist(x.shape(), axis + 1));
  };
  return ops::gather_along_axis({expanded(call.x(), others(indices)), expanded(indices, others(call.x()))},
                                {{"axis", axis}});
}

Expr filled_like(const Call& call, double value) {
  const Argument dtype = call.is_keras3() ? call["dtype"] : call.node.keywords["dtype"];
  return ops::fill(ops::shape(call.x()), Tensor::scalar(value, dtype ? dtype_named(dtype.text()) : call.x().dtype()));
}

Expr one_hot(Call& call) {
  if (call["on_value"] || call["off_value"] || call["sparse"].flag()) return {};
  const DType dtype = dtype_named((call.is_keras3() ? call["dtype"] : call.node.keywords["dtype"]).text("float32"));
  const Expr depth = integers(call, call.argument(1, "num_classes depth"));
  const Expr ids = integers(call, call.inputs());
  // A negative one turns nothing on.
  return ops::one_hot(
      {ops::select(ids < 0, depth, ids), depth, call.builder().scalar(1, dtype), call.builder().scalar(0, dtype)},
      {{"axis", call["axis"].integer(-1)}});
}

}  // namespace

void add_tensor_ops(Importers& table) {
  table.add("ops.GetItem tf.__operators__.getitem", get_item);
  table.add("ops.Reshape tf.reshape tf.raw_ops.Reshape",
            [](Call& call) { return ops::reshape(call.x(), sizes_for(call, call.argument(1, "newshape shape"))); });
  table.add("ops.Ravel", [](Call& call) { return reshaped(call.x(), {-1}); });
  table.add("ops.ExpandDims tf.expand_dims tf.raw_ops.ExpandDims",
            [](Call& call) { return unsqueezed(call.x(), call.argument(1, "axis dim").ints()); });
  table.add("ops.Squeeze tf.squeeze tf.compat.v1.squeeze", [](Call& call) {
    const Argument axes = call.argument(1, "axis squeeze_dims");
    return axes ? squeezed(call.x(), axes.ints()) : ops::squeeze(call.x());
  });
  table.add("ops.Transpose tf.transpose tf.compat.v1.transpose tf.raw_ops.Transpose", transpose);
  table.add("ops.Swapaxes", swap_axes);
  table.add("ops.Moveaxis", [](Call& call) {
    const Ints from = call["source"].ints();
    return from.size() == 1 ? moved_axis(call.x(), from[0], call["destination"].first().integer()) : Expr();
  });
  table.add("ops.Concatenate tf.concat",
            [](Call& call) { return concatenated(parts_of(call), call["axis"].integer(0)); });
  table.add("tf.raw_ops.ConcatV2", [](Call& call) {
    const std::vector<Argument>& operands = call.node.positional;
    const Exprs parts = in_common_type(call, sublist(operands, 0, -1));
    return concatenated(parts, operands.back().integer());
  });
  table.add("ops.Stack tf.stack", [](Call& call) { return stacked(parts_of(call), call["axis"].integer(0)); });
  table.add("tf.math.add_n", [](Call& call) {
    const Exprs terms = parts_of(call);
    return std::accumulate(terms.begin() + 1, terms.end(), terms[0],
                           [](const Expr& a, const Expr& b) { return a + b; });
  });
  table.add("ops.Split tf.split", split);
  table.add("ops.Unstack tf.unstack", unstack);
  table.add("ops.Pad tf.pad tf.compat.v1.pad tf.raw_ops.Pad", pad);
  table.add("ops.Tile tf.tile", tile);
  table.add("ops.Repeat tf.repeat", repeat);
  table.add("ops.Flip tf.reverse", flip);
  table.add("ops.Roll tf.roll", roll);
  table.add("ops.BroadcastTo tf.broadcast_to",
            [](Call& call) { return ops::broadcast_to(call.x(), sizes_for(call, call.argument(1, "shape"))); });
  table.add("ops.Take tf.gather tf.compat.v1.gather", take);
  table.add("ops.TakeAlongAxis", take_along_axis);
  table.add("ops.Slice", [](Call& call) {
    return sliced_by_size(call.x(), sizes_for(call, call.argument(1, "start_indices")), sizes_for(call, call["shape"]));
  });
  table.add("tf.slice", [](Call& call) {
    return sliced_by_size(call.x(), sizes_for(call, call["begin"]), sizes_for(call, call["size"]));
  });
  table.add("ops.Tril ops.Triu", [](Call& call) {
    return ops::trilu({call.x(), call["k"].integer(0)}, {{"upper", call.layer.type == "Triu"}});
  });
  table.add("ops.ZerosLike tf.zeros_like", [](Call& call) { return filled_like(call, 0); });
  table.add("ops.OnesLike tf.ones_like", [](Call& call) { return filled_like(call, 1); });
  table.add("ops.OneHot tf.one_hot", one_hot);
  table.add("tf.shape tf.compat.v1.shape",
            [](Call& call) { return cast_to(ops::shape(call.x()), dtype_named(call["out_type"].text("int32"))); });
}

}  // namespace graphmill::from_keras
