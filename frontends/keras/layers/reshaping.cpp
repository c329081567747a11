#include "frontends/keras/call.h"
#include "ops/shaping.h"

namespace graphmill::from_keras {
namespace {

using layers::Channels;

/// A before and an after for each spatial axis, from one number, one for each axis, or a pair for each.
Ints margins(const Call& call, std::string_view key, int64_t count) {
  const Ints given = call[key].ints();
  if (count == 1 || std::ssize(given) != count) return call[key].ints(2 * count, 0);
  return map(iota(0, 2 * count), [each = call[key].ints(count, 0)](int64_t i) { return each[i / 2]; });
}

Expr zero_padding(Call& call, int64_t count) {
  const Ints amounts = margins(call, "padding", count);
  const Shape rest(call.channels() == Channels::Last ? 1 : 0, 0);
  const auto side = [&](int64_t which) {
    return joined(map(iota(0, count), [&](int64_t i) { return Dim(amounts[2 * i + which]); }), rest);
  };
  return padded(layers::with_rank(call.x(), count + 2), side(0), side(1));
}

Expr cropping(Call& call, int64_t count) {
  const Ints amounts = margins(call, "cropping", count);
  Expr x = call.x();
  for (const int64_t i : iota(0, count)) {
    const int64_t axis = i + (call.channels() == Channels::Last ? 1 : 2);
    x = sliced(x, axis, amounts[2 * i], amounts[2 * i + 1] == 0 ? to_the_end : -amounts[2 * i + 1]);
  }
  return x;
}

Expr up_sampling(Call& call, int64_t count) {
  const Expr x = layers::with_rank(call.x(), count + 2);
  const Ints factors = call["size"].ints(count, 2);
  const int64_t first = call.channels() == Channels::Last ? 1 : 2;
  const Expr sizes =
      shape_value(call.builder(), map(iota(0, count), [&](int64_t i) { return x.dim(first + i) * factors[i]; }));
  const std::string method = call["interpolation"].text("nearest");
  if (method == "nearest")
    return layers::resize(x, sizes, layers::Filter::Nearest, layers::Alignment::Centres, call.channels());
  if (method == "bilinear" && call.import.version.is_multi_backend)
    return layers::resize(x, sizes, layers::Filter::Bilinear, layers::Alignment::Origin, call.channels());
  return resized_image(x, sizes, method, call.channels());
}

Expr flatten(Call& call) {
  const Expr x = call.channels() == Channels::First && call.x().rank() > 2 ? moved_axis(call.x(), 1, -1) : call.x();
  return reshaped(x, {x.dim(0), product(sublist(x.shape(), 1))});
}

Expr reshape(Call& call) {
  const Expr x = call.x();
  Shape sizes = to_shape(call["target_shape"].ints());
  if (!x.type().has_rank())
    return ops::reshape(x, concatenated({sliced(ops::shape(x), 0, 0, 1), shape_value(call.builder(), sizes)}, 0));
  if (const auto open = std::ranges::find(sizes, -1); open != sizes.end()) {
    const Dim others = -product(sizes);
    require(others.is_constant() && others.value() > 0, "the target_shape cannot be {}", sizes);
    const Dim rest = product(sublist(x.shape(), 1)) / others;
    if (rest.is_constant()) *open = rest;
  }
  return reshaped(x, joined({x.dim(0)}, sizes));
}

Expr repeat_vector(Call& call) { return ops::tile(unsqueezed(call.x(), {1}), Ints{1, call["n"].ints(1, 1)[0], 1}); }

}  // namespace

void add_reshaping_layers(Importers& table) {
  table.add_ranked("ZeroPadding#", zero_padding);
  table.add_ranked("Cropping#", cropping);
  table.add_ranked("UpSampling#", up_sampling);
  table.add("Flatten", flatten);
  table.add("Reshape", reshape);
  table.add("Permute", [](Call& call) { return transposed(call.x(), joined({0}, call["dims"].ints())); });
  table.add("RepeatVector", repeat_vector);
  table.add("ops.DepthToSpace tf.nn.depth_to_space tf.compat.v1.depth_to_space",
            [](Call& call) { return layers::depth_to_space(call.x(), call["block_size"].integer(), call.channels()); });
  table.add("ops.SpaceToDepth tf.nn.space_to_depth tf.compat.v1.space_to_depth",
            [](Call& call) { return layers::space_to_depth(call.x(), call["block_size"].integer(), call.channels()); });
}

}  // namespace graphmill::from_keras
