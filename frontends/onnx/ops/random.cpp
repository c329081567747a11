#include "ops/random.h"

#include "frontends/onnx/table.h"
#include "ops/activation.h"
#include "ops/control.h"
#include "ops/coordinates.h"
#include "ops/reduction.h"
#include "ops/shaping.h"

namespace graphmill::from_onnx {
namespace {

Expr noise(const Node& node, const OpDef& def, const Expr& shape, DType dtype, Attributes attributes = {}) {
  attributes.push_back({"dtype", dtype});
  if (node.has("seed")) attributes.push_back({"seed", Tensor::scalar(node.real("seed")).item<std::uint32_t>()});
  return def({shape}, attributes);
}

/// For the op with a `shape`, and the one that is "Like" its input.
Importer distribution(const OpDef& def, Attributes (*parameters)(const Node&)) {
  return [&def, parameters](Node& node) {
    const Expr like = node.optional_input(0);
    const Expr shape = like ? ops::shape(like) : node.builder().ints(node.ints("shape"));
    return noise(node, def, shape, node.dtype("dtype", like ? like.dtype() : DType::Float32), parameters(node));
  };
}

Expr bernoulli(Node& node) {
  const Expr chance = node.input(0);
  const DType wide = coordinate_type(chance.dtype());
  const Expr draws = noise(node, ops::random_uniform, ops::shape(chance), wide);
  return cast_to(draws < cast_to(chance, wide), node.dtype("dtype", chance.dtype()));
}

/// A draw's class is the number of classes whose running total it reaches.
Expr multinomial(Node& node) {
  const Expr logits = cast_to(node.input(0), coordinate_type(node.input(0).dtype()));
  const Expr totals = unsqueezed(ops::cumsum(ops::softmax(logits), 1), {1});
  const Expr shape = shape_value(node.builder(), {logits.dim(0), node.integer("sample_size", 1), 1});
  const Expr draws = noise(node, ops::random_uniform, shape, logits.dtype()) * sliced(totals, 2, -1, to_the_end);
  const Expr passed = reduced(ops::reduce_sum, cast_to(totals <= draws, DType::Int32), {2}, false);
  return cast_to(ops::minimum(passed, size_as(node.builder(), logits.dim(1) - 1, DType::Int32)),
                 node.dtype("dtype", DType::Int32));
}

Exprs dropout(Node& node) {
  const Expr x = node.input(0);
  const Expr ratio = node.optional_input(1);
  const Expr is_training = node.optional_input(2);
  const auto keep_all = [&](const Exprs&) -> Exprs {
    if (!node.has_output(1)) return x;
    return {x, ops::fill(ops::shape(x), Tensor::scalar(1, node.opset() < 10 ? x.dtype() : DType::Bool))};
  };
  if (!is_training || is_training->scalar() == 0 || (ratio && ratio->scalar() == 0)) return keep_all({});
  require(!is_training->constant(), "is in training mode; export the model in evaluation mode");
  const auto drop_some = [&](const Exprs&) -> Exprs {
    const Expr share = ratio ? scalar_as(ratio, DType::Float32) : node.builder().scalar(0.5, DType::Float32);
    const Expr is_kept = noise(node, ops::random_uniform, ops::shape(x), DType::Float32) >= share;
    const Expr y = ops::select(is_kept, x / cast_to(1 - share, x.dtype()), 0);
    return node.has_output(1) ? Exprs{y, is_kept} : y;
  };
  return node.builder().build_all(ops::cond, {is_training}, {}, {drop_some, keep_all});
}

}  // namespace

void add_random_importers(ImporterTable& table) {
  for (const std::string suffix : {"", "Like"}) {
    table.add("RandomUniform" + suffix, distribution(ops::random_uniform, [](const Node& node) {
                return Attributes{{"low", node.real("low", 0)}, {"high", node.real("high", 1)}};
              }));
    table.add("RandomNormal" + suffix, distribution(ops::random_normal, [](const Node& node) {
                return Attributes{{"mean", node.real("mean", 0)}, {"stddev", node.real("scale", 1)}};
              }));
  }
  table.add("Bernoulli", bernoulli);
  table.add("Dropout", dropout);
  table.add("Multinomial", multinomial);
}

}  // namespace graphmill::from_onnx
