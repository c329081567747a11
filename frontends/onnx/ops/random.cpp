#include "ops/random.h"

#include "frontends/onnx/table.h"
#include "ops/activation.h"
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
  table.add("Multinomial", multinomial);
}

}  // namespace graphmill::from_onnx
