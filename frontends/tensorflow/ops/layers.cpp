#include "import/layers.h"

#include "frontends/tensorflow/table.h"
#include "import/layouts.h"
#include "ops/activation.h"
#include "ops/algebra.h"
#include "ops/coordinates.h"
#include "ops/determinant.h"
#include "ops/einsum.h"
#include "ops/formulas/control.h"
#include "ops/formulas/matrices.h"
#include "ops/linear.h"
#include "ops/normalisation.h"
#include "ops/reduction.h"
#include "ops/shaping.h"
#include "ops/window.h"

namespace graphmill::from_tensorflow {
namespace {

using layers::Channels;
using layers::Geometry;

Channels channels_of(const Node& node) {
  const std::string format = node.text("data_format", "NHWC");
  require(format != "NCHW_VECT_C", "the data_format NCHW_VECT_C is not supported");
  return format.starts_with("NC") ? Channels::First : Channels::Last;
}

/// Refuses a list that does anything to the batch or the channels.
Ints spatial(const Node& node, const Ints& list, int64_t neutral = 1, int64_t per_axis = 1) {
  const Ints entries = layers::spatial_entries(list, channels_of(node), per_axis);
  const auto changes = [&](const Ints& some) { return std::ssize(some) - std::ranges::count(some, neutral); };
  require(changes(list) == changes(entries), "{} acts on the batch or the channels, which is not supported", list);
  return entries;
}

Geometry geometry_of(const Node& node, const Ints& strides) {
  return {.channels = channels_of(node),
          .is_same = node.text("padding") == "SAME",
          .strides = spatial(node, strides),
          .dilations = spatial(node, node.ints(node.has("rates") ? "rates" : "dilations")),
          .pad = spatial(node, node.ints("explicit_paddings"), 0, 2)};
}

Geometry geometry_of(const Node& node) { return geometry_of(node, node.ints("strides")); }

Expr transposed_convolution(const Node& node) {
  const Expr shape = node.index_vector(0);
  const Expr kernel = node.input(1);
  const Geometry geometry = geometry_of(node);
  const int64_t count = kernel.rank() - 2;
  if (shape.dim(0) == count) return layers::transposed_convolution(node.input(2), kernel, {}, shape, geometry);
  const int64_t first = geometry.channels == Channels::Last ? 1 : 2;
  const Dim channels = gathered(shape, first == 1 ? -1 : 1, 0)->elements()[0];
  const int64_t groups = channels.is_constant() ? (channels / max(kernel.dim(-2), 1)).value() : 1;
  return layers::transposed_convolution(node.input(2), kernel, {}, sliced(shape, 0, first, first + count), geometry,
                                        groups);
}

Expr bias_add(const Node& node) {
  const Expr x = node.input(0);
  return x + (channels_of(node) == Channels::First ? along(node.input(1), 1, x.rank()) : node.input(1));
}

Expr max_pool(const Node& node) {
  const Expr x = node.input(0);
  const bool has_operands = node.type == "MaxPoolV2";
  const Ints window = has_operands ? node.constant_ints(1) : node.ints("ksize");
  const Ints strides = has_operands ? node.constant_ints(2) : node.ints("strides");
  if (channels_of(node) == Channels::Last && window.size() == 4 && window[3] > 1 &&
      window == Ints{1, 1, 1, window[3]} && strides == window) {
    const Shape groups = joined(sublist(x.shape(), 0, -1), {x.dim(-1) / window[3], window[3]});
    return reduced(ops::reduce_max, reshaped(x, groups), {-1}, false);
  }
  return layers::max_pool(x, spatial(node, window), geometry_of(node, strides));
}

Exprs max_pool_with_argmax(const Node& node) {
  const Expr x = node.input(0);
  const Geometry geometry = geometry_of(node);
  const Expr pixels = with_channels_last(x, [&](const Expr& image) {
    return ops::max_pool_indices({image}, {{"kernel_sizes", spatial(node, node.ints("ksize"))},
                                           {"strides", geometry.strides},
                                           {"pad_type", geometry.is_same ? "same" : "custom"}});
  });
  Expr places = pixels * size_value(*node.builder, x.dim(3)) + positions_along(x, 3);
  if (node.flag("include_batch_in_index"))
    places = places + positions_along(x, 0) * size_value(*node.builder, product(sublist(x.shape(), 1)));
  return {max_pool(node), cast_to(places, node.dtype("Targmax", DType::Int64))};
}

/// For each tap of a window of `kernel`, row by row, what it sees of [batch, height, width, channels].
Exprs taps(const Node& node, const Ints& kernel, double padding) {
  const Geometry geometry = geometry_of(node);
  const Expr x = moved_axis(node.input(0), -1, 1);
  const Op& pool = node.builder->add_op(ops::max_pool, {x},
                                        {{"kernel_sizes", kernel},
                                         {"strides", geometry.strides},
                                         {"dilations", geometry.dilations},
                                         {"pad_type", geometry.is_same ? "same" : "custom"}});
  return map(ops::window_taps(ops::window_of(pool), x, padding),
             [](const Expr& tap) { return moved_axis(tap, 1, -1); });
}

Expr dilation(const Node& node) {
  const Expr filter = node.input(1);
  const Expr heights = reshaped(filter, {filter.dim(0) * filter.dim(1), filter.dim(2)});
  Expr best;
  for (int64_t i = 0; const Expr& tap : taps(node, fixed(sublist(filter.shape(), 0, 2)), -HUGE_VAL)) {
    const Expr raised = tap + gathered(heights, i++, 0);
    best = best ? ops::maximum(best, raised) : raised;
  }
  return best;
}

bool is_all(const Expr& x, double value) {
  const Op* fill = x.made_by(ops::fill);
  return fill ? fill->operand("value")->scalar() == value : x->constant() && x->constant()->uniform_value() == value;
}

/// Keras 2 spells a layer norm as a batch norm of [1, rows, columns, 1] in training mode.
Expr layer_norm_in_disguise(const Node& node, double epsilon) {
  const Expr x = node.input(0);
  if (channels_of(node) != Channels::First || x.rank() != 4 || x.dim(0) != 1 || x.dim(3) != 1 ||
      !is_all(node.input(1), 1) || !is_all(node.input(2), 0))
    return {};
  const Op* reshape = x.made_by(ops::reshape);
  const bool has_rows =
      reshape && reshape->type().has_rank() && reshape->rank() > 0 && reshape->shape().back() == x.dim(2);
  const Expr rows = has_rows ? node.builder->use(reshape->operand("x")) : squeezed(x, {3});
  return ops::reshape(ops::layer_norm({rows}, {{"epsilon", epsilon}}),
                      has_rows ? reshape->operand("shape") : ops::shape(x).get());
}

Expr batch_norm(const Node& node) {
  const Expr x = node.input(0);
  const int64_t axis = channels_of(node) == Channels::First ? 1 : -1;
  const double epsilon = node.real("epsilon", 1e-4);
  if (!node.flag("is_training", true))
    return layers::batch_norm(x, axis, node.input(3), node.input(4), node.input(1), node.input(2), epsilon);
  if (const Expr y = layer_norm_in_disguise(node, epsilon)) return y;
  Ints others = iota(0, x.rank());
  std::erase(others, normal_axis(axis, x.rank()));
  const Expr centred = x - reduced(ops::reduce_mean, x, others);
  const Expr variance = reduced(ops::reduce_mean, ops::square(centred), others);
  const auto parameter = [&](std::size_t i) { return along(cast_to(node.input(i), x.dtype()), axis, x.rank()); };
  return affine(centred * ops::rsqrt(variance + epsilon), parameter(1), parameter(2));
}

Expr global_batch_norm(const Node& node) {
  const Expr gamma = node.flag("scale_after_normalization") ? node.input(4) : Expr();
  return layers::batch_norm(node.input(0), -1, node.input(1), node.input(2), gamma, node.input(3),
                            node.real("variance_epsilon"));
}

Expr local_response_norm(const Node& node) {
  return layers::local_response_norm(node.input(0), node.integer("depth_radius", 5), node.real("bias", 1),
                                     node.real("alpha", 1), node.real("beta", 0.5));
}

/// One step, whose operands are (x, cs_prev, h_prev, w, wci, wcf, wco, b) from `first`. Gives i, cs, f, o, ci, co, h.
Exprs lstm_cell(const Node& node, std::size_t first, const Expr& x, const Expr& cell, const Expr& hidden) {
  const bool is_v2 = node.type == "BlockLSTMV2";
  Exprs gates = chunks(ops::matmul(concatenated({x, hidden}, 1), node.input(first + 3)) + node.input(first + 7), 1, 4);
  if (is_v2) std::swap(gates[1], gates[2]);
  const auto gate = [&](const Expr& sum, const Expr& state, std::size_t peephole) {
    return ops::sigmoid(node.flag("use_peephole") ? sum + state * node.input(first + peephole) : sum);
  };
  const Expr input = gate(gates[0], cell, 4);
  const Expr candidate = ops::tanh(gates[1]);
  const Expr forget = gate(gates[2] + node.real("forget_bias", is_v2 ? 0 : 1), cell, 5);
  const double limit = node.real("cell_clip", is_v2 ? 0 : 3);
  Expr next = candidate * input + cell * forget;
  if (limit > 0) next = ops::clip(next, -limit, limit);
  const Expr output = gate(gates[3], next, 6);
  const Expr squashed = ops::tanh(next);
  return {input, next, forget, output, candidate, squashed, squashed * output};
}

/// Steps from `seq_len_max` on give zeros.
Exprs block_lstm(const Node& node) {
  const Expr x = node.input(1);
  const Exprs results = formulas::scan({node.input(2), node.input(3)}, {{x}}, [&](const Exprs& now) {
    const Exprs all = lstm_cell(node, 1, now[2], now[0], now[1]);
    return joined({all[1], all[6]}, all);
  });
  const Expr length = scalar_as(node.input(0), DType::Int64);
  if (length->elements()[0] == x.dim(0)) return sublist(results, 2);
  return map(sublist(results, 2),
             [&](const Expr& steps) { return ops::select(positions_along(x, 0) < length, steps, 0); });
}

Importer matmul(const char* turns_x, const char* turns_y) {
  return [=](const Node& node) {
    const Exprs x =
        map(node.inputs(), [&](const Expr& operand) { return cast_to(operand, node.dtype("Tout", operand.dtype())); });
    return ops::matmul(x, {{"transpose_x", node.flag(turns_x)}, {"transpose_y", node.flag(turns_y)}});
  };
}

Expr cross(const Node& node) {
  const auto turned = [&](std::size_t operand, const Ints& order) { return gathered(node.input(operand), order, -1); };
  return turned(0, {1, 2, 0}) * turned(1, {2, 0, 1}) - turned(0, {2, 0, 1}) * turned(1, {1, 2, 0});
}

Expr matrix_inverse(const Node& node) {
  return formulas::matrix_inverse(node.flag("adjoint") ? moved_axis(node.input(0), -1, -2) : node.input(0));
}

}  // namespace

void add_layer_importers(ImporterTable& table) {
  table.add("Conv2D Conv3D",
            [](const Node& node) { return layers::convolution(node.input(0), node.input(1), {}, geometry_of(node)); });
  table.add("DepthwiseConv2dNative", [](const Node& node) {
    return layers::depthwise_convolution(node.input(0), node.input(1), {}, geometry_of(node));
  });
  table.add("Conv2DBackpropInput Conv3DBackpropInputV2", transposed_convolution);
  table.add("BiasAdd BiasAddV1", bias_add);
  table.add("MaxPool MaxPoolV2 MaxPool3D", max_pool);
  table.add("MaxPoolWithArgmax", max_pool_with_argmax);
  table.add("AvgPool AvgPool3D", [](const Node& node) {
    return layers::average_pool(node.input(0), spatial(node, node.ints("ksize")), geometry_of(node));
  });
  table.add("Dilation2D", dilation);
  table.add("ExtractImagePatches ExtractVolumePatches",
            [](const Node& node) { return concatenated(taps(node, spatial(node, node.ints("ksizes")), 0), -1); });
  table.add("DepthToSpace", [](const Node& node) {
    return layers::depth_to_space(node.input(0), node.integer("block_size"), channels_of(node));
  });
  table.add("SpaceToDepth", [](const Node& node) {
    return layers::space_to_depth(node.input(0), node.integer("block_size"), channels_of(node));
  });
  table.add("SpaceToBatchND", [](const Node& node) {
    return layers::space_to_batch(node.input(0), node.constant_ints(1), node.input(2));
  });
  table.add("BatchToSpaceND", [](const Node& node) {
    return layers::batch_to_space(node.input(0), node.constant_ints(1), node.input(2));
  });
  table.add("SpaceToBatch", [](const Node& node) {
    return layers::space_to_batch(node.input(0), Ints(2, node.integer("block_size")), node.input(1));
  });
  table.add("BatchToSpace", [](const Node& node) {
    return layers::batch_to_space(node.input(0), Ints(2, node.integer("block_size")), node.input(1));
  });
  table.add("FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3", batch_norm);
  table.add("BatchNormWithGlobalNormalization", global_batch_norm);
  table.add("LRN", local_response_norm);
  table.add("BlockLSTM BlockLSTMV2", block_lstm);
  table.add("LSTMBlockCell",
            [](const Node& node) { return lstm_cell(node, 0, node.input(0), node.input(1), node.input(2)); });
  table.add("MatMul", matmul("transpose_a", "transpose_b"));
  table.add("BatchMatMul BatchMatMulV2 BatchMatMulV3", matmul("adj_x", "adj_y"));
  table.add("Einsum", [](const Node& node) {
    return ops::einsum(Operands(node.inputs()), {{"equation", node.text("equation")}});
  });
  table.add("Cross", cross);
  table.add("MatrixInverse", matrix_inverse);
  table.direct("MatrixDeterminant", ops::det);
}

}  // namespace graphmill::from_tensorflow
