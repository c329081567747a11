#include "ops/linear.h"

#include "ops/activation.h"
#include "ops/algebra.h"
#include "ops/define.h"
#include "support/parallel.h"
#include "tensor/gemm.h"
#include "tensor/strided.h"

namespace graphmill::ops {
namespace {

/// An operand of a product, as a stack of matrices.
struct Matrices {
  Matrices(const Op& op, std::string_view operand) : is_vector(op.rank(operand) == 1) {
    const bool is_left = operand == "x";
    const Type& type = op.type(operand);
    require(type.rank() > 0, "cannot multiply the scalar {} as a matrix", operand);
    is_transposed = op.flag(is_left ? "transpose_x" : "transpose_y") && !is_vector;
    batch = sublist(type.shape(), 0, -2);
    depth = type.dim(is_vector || is_left != is_transposed ? -1 : -2);
    outer = is_vector ? 1 : type.dim(is_left != is_transposed ? -2 : -1);
  }

  bool is_vector;
  bool is_transposed;
  Shape batch;
  Dim depth;
  Dim outer;
};

Shape product_shape(const Op& op) {
  const Matrices x(op, "x");
  const Matrices y(op, "y");
  require(!surely_differ(x.depth, y.depth), "cannot multiply {} by {}: the inner sizes {} and {} differ", op.type("x"),
          op.type("y"), x.depth, y.depth);
  Shape sizes = broadcast(x.batch, y.batch);
  if (!x.is_vector) sizes.push_back(x.outer);
  if (!y.is_vector) sizes.push_back(y.outer);
  return sizes;
}

Tensor matmul_kernel(const Op& op) {
  const Matrices x(op, "x");
  const Matrices y(op, "y");
  Gemm gemm{x.outer.value(), y.outer.value(), x.depth.value(), x.is_transposed, y.is_transposed};
  Ints batch = fixed(broadcast(x.batch, y.batch));
  if (y.batch.empty() && !x.is_transposed) gemm.rows *= element_count(std::exchange(batch, {}));
  const auto strides = [&](const Matrices& m) {
    return batch.empty() ? Ints() : broadcast_strides(fixed(m.batch), std::ssize(batch));
  };
  const Tensor a = widened(op, "x");
  const Tensor b = widened(op, "y");
  Tensor result = Tensor::uninitialised(a.dtype(), result_shape(op));
  with_compute_type(a.dtype(), [&]<class T>(T) {
    for_each_run(batch, strides(x), strides(y), [&](const Run& run) {
      parallel_for(run.length, [&](int64_t i) {
        gemm(a.data<T>().data() + (run.offset[0] + i * run.step[0]) * gemm.rows * gemm.depth,
             b.data<T>().data() + (run.offset[1] + i * run.step[1]) * gemm.depth * gemm.columns,
             result.data<T>().data() + (run.first + i) * gemm.rows * gemm.columns);
      });
    });
  });
  return result;
}

Shape linear_shape(const Op& op) {
  expect_shape(op, "weight", {Dim::unknown(), op.type().dim(-1)});
  expect_shape(op, "bias", {op.shape("weight")[0]});
  return joined(sublist(op.shape(), 0, -1), {op.shape("weight")[0]});
}

/// How many of the query's heads share one of this operand's.
int64_t head_group(const Op& op, std::string_view operand) {
  if (op.rank() < 3 || op.rank(operand) < 3) return 1;
  const Dim& heads = op.type().dim(-3);
  const Dim& shared = op.type(operand).dim(-3);
  const bool divides =
      heads.is_constant() && shared.is_constant() && shared.value() > 1 && heads.value() % shared.value() == 0;
  return divides ? heads.value() / shared.value() : 1;
}

Shape attention_shape(const Op& op) {
  require(!surely_differ(op.type().dim(-1), op.type("key").dim(-1)) &&
              !surely_differ(op.type("key").dim(-2), op.type("value").dim(-2)),
          "the shapes of query {}, key {} and value {} do not fit together", op.shape(), op.shape("key"),
          op.shape("value"));
  Shape batch = sublist(op.shape(), 0, -2);
  for (const char* operand : {"key", "value"}) {
    Shape other = sublist(op.shape(operand), 0, -2);
    if (!other.empty()) other.back() = other.back() * head_group(op, operand);
    batch = broadcast(batch, other);
  }
  if (op.has("attn_mask")) {
    require(op.dtype("attn_mask") == DType::Bool || op.dtype("attn_mask") == op.dtype(), "attn_mask must be bool or {}",
            op.dtype());
    batch =
        sublist(broadcast(joined(batch, {op.type().dim(-2), op.type("key").dim(-2)}), op.shape("attn_mask")), 0, -2);
  }
  return joined(batch, {op.type().dim(-2), op.type("value").dim(-1)});
}

Expr attention_by_softmax(Rewriter& op) {
  const auto for_each_head = [&](std::string_view name) { return repeated(op[name], -3, head_group(*op, name)); };
  const Expr query = op["query"];
  const Expr key = for_each_head("key");
  const Expr scaled = op->real("scale") != 0 ? query * op->real("scale")
                                             : query * rsqrt(cast_to(size_value(op, query.dim(-1)), query.dtype()));
  Expr scores = matmul({scaled, key}, {{"transpose_y", true}});
  if (const Expr mask = op["attn_mask"])
    scores = mask.dtype() == DType::Bool ? select(mask, scores, -HUGE_VAL) : scores + mask;
  if (op->flag("is_causal")) {
    scores = select(positions(op, key.dim(-2)) <= unsqueezed(positions(op, query.dim(-2)), {1}), scores, -HUGE_VAL);
  }
  return matmul(softmax(scores), for_each_head("value"));
}

}  // namespace

const OpDef matmul{
    .name = "matmul",
    .operands = {data("x"), data("y")},
    .attributes = {{"transpose_x", false}, {"transpose_y", false}},
    .accepts = Accepts::Numbers,
    .infer = shaped(product_shape),
    .kernel = matmul_kernel,
};

const OpDef linear{
    .name = "linear",
    .operands = {data("x"), data("weight"), maybe(data("bias"))},
    .accepts = Accepts::Numbers,
    .infer = shaped(linear_shape),
    .decompose =
        [](Rewriter& op) { return affine(matmul({op["x"], op["weight"]}, {{"transpose_y", true}}), {}, op["bias"]); },
};

const OpDef scaled_dot_product_attention{
    .name = "scaled_dot_product_attention",
    .operands = {data("query"), data("key"), data("value"), maybe(any("attn_mask"))},
    .attributes = {{"scale", 0.0}, {"is_causal", false}},
    .accepts = Accepts::Floats,
    .infer = shaped(attention_shape),
    .decompose = attention_by_softmax,
};

void add_linear_ops(OpTable& table) { table.add("linear", {matmul, linear, scaled_dot_product_attention}); }

}  // namespace graphmill::ops
