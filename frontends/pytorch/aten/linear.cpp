#include "frontends/pytorch/aten/linear.h"

#include "frontends/pytorch/aten/formula.h"
#include "frontends/pytorch/aten/reduction.h"
#include "frontends/pytorch/table.h"
#include "frontends/pytorch/values/aliasing.h"
#include "ops/determinant.h"
#include "ops/einsum.h"
#include "ops/formulas/matrices.h"
#include "ops/linear.h"
#include "ops/reduction.h"
#include "ops/shaping.h"
#include "support/text.h"

namespace graphmill::from_pytorch {
namespace {

using namespace ops;

Exprs factors(Node& node) { return node.promoted({"self", node.either({"mat2", "vec", "vec2", "tensor", "other"})}); }

Expr outer_product(const Expr& a, const Expr& b) { return unsqueezed(a, {1}) * b; }

/// What `x` was before its leading axes were made one. It has `kept` more axes, which stayed as they were.
Expr unflattened(const Expr& x, int64_t kept) {
  const Op* view = x.made_by(reshape);
  const bool merges = view && x.rank() == kept + 1 && view->rank() > x.rank() &&
                      sublist(view->shape(), -kept) == sublist(x.shape(), -kept);
  return merges ? x.builder().use(view->operand("x")) : x;
}

/// A decomposed program flattens the batch axes for each product, and then restores them. Multiplying before the
/// flattening lets those two cancel.
Expr product_of(const Expr& a, const Expr& b) {
  if (a.rank() < 2 || a.rank() != b.rank()) return matmul(a, b);
  // One matrix serves the whole batch without being copied.
  if (const Op* spread = b.made_by(broadcast_to);
      spread && a.rank() == 3 && a.dim(0) == b.dim(0) && spread->shape() == sublist(b.shape(), 1))
    return matmul(a, spread->operand("x"));
  const int64_t kept = a.rank() - 1;
  const Expr left = unflattened(a, kept);
  const Expr right = kept == 1 ? b : unflattened(b, kept);
  const bool is_paired = kept == 1 || sublist(left.shape(), 0, -2) == sublist(right.shape(), 0, -2);
  return is_paired && left.rank() > a.rank() ? flattened(matmul(left, right), 0, -1 - kept) : matmul(a, b);
}

/// beta * self + alpha * product. With a beta of 0, self is not read at all.
Importer accumulating(Node::Name left, Node::Name right, const Binary& multiply) {
  return [=](Node& node) {
    const Exprs x = node.promoted({"self", left, right});
    const auto times = [&](const Expr& term, Node::Name factor) {
      return node.real(factor) == 1 ? term : term * node.real(factor);
    };
    const Expr scaled = times(multiply(x[1], x[2]), "alpha");
    return node.real("beta") == 0 ? scaled : scaled + times(x[0], "beta");
  };
}

Expr contracted(const Expr& a, const Expr& b, const Ints& a_axes, const Ints& b_axes) {
  require(a_axes.size() == b_axes.size(), "cannot pair the axes {} with {}", a_axes, b_axes);
  require(a.rank() + b.rank() <= 26, "has too many axes");
  const auto letters = [](const Ints& numbers) {
    const auto text = map(numbers, [](int64_t number) { return static_cast<char>('a' + number); });
    return std::string(text.begin(), text.end());
  };
  const Ints left = iota(0, a.rank());
  Ints right = iota(a.rank(), a.rank() + b.rank());
  for (std::size_t i = 0; i < a_axes.size(); ++i)
    right[normal_axis(b_axes[i], b.rank())] = normal_axis(a_axes[i], a.rank());
  Ints kept = joined(left, right);
  std::erase_if(kept, [&](int64_t letter) { return contains(left, letter) && contains(right, letter); });
  return einsum({a, b}, {{"equation", fmt::format("{},{}->{}", letters(left), letters(right), letters(kept))}});
}

Expr kronecker(Node& node) {
  Exprs x = factors(node);
  const int64_t rank = std::max(x[0].rank(), x[1].rank());
  for (Expr& factor : x) factor = unsqueezed(factor, iota(0, rank - factor.rank()));
  const auto spread = [&](const Expr& factor, int64_t first) {
    return unsqueezed(factor, map(iota(0, rank), [&](int64_t axis) { return 2 * axis + first; }));
  };
  return reshaped(spread(x[0], 1) * spread(x[1], 0),
                  map(iota(0, rank), [&](int64_t axis) { return x[0].dim(axis) * x[1].dim(axis); }));
}

Expr cross_product(Node& node) {
  const Exprs x = broadcast_together(factors(node));
  const int64_t axis = node.integer("dim", std::ranges::find(x[0].shape(), 3) - x[0].shape().begin());
  const auto turned = [&](const Expr& vectors, const Ints& order) { return gathered(vectors, order, axis); };
  return turned(x[0], {1, 2, 0}) * turned(x[1], {2, 0, 1}) - turned(x[0], {2, 0, 1}) * turned(x[1], {1, 2, 0});
}

/// Whether a letter is summed over within one operand. PyTorch does that with `sum`, which widens integers.
bool sums_within_operand(std::string_view equation) {
  const std::size_t arrow = equation.find("->");
  const std::vector<std::string_view> terms = split_text(equation.substr(0, arrow), ',');
  return std::ranges::any_of(equation.substr(0, arrow), [&](char letter) {
    const bool is_kept =
        arrow == equation.npos ? std::ranges::count(equation, letter) == 1 : contains(equation.substr(arrow), letter);
    const auto has_it = [&](std::string_view term) { return contains(term, letter); };
    return letter != '.' && !is_kept && std::ranges::count_if(terms, has_it) == 1;
  });
}

Result sum_of_products(Node& node) {
  node.ignore({"path"});
  std::string equation = node.text("equation");
  std::erase(equation, ' ');
  const IValues& operands = node["tensors"].items();
  const DType common = result_type(operands);
  const DType dtype = !is_float(common) && sums_within_operand(equation) ? DType::Int64 : common;
  const Exprs x = map(node.tensors("tensors"), [&](const Expr& each) { return cast_to(each, dtype); });
  const Expr result = node.builder().build(einsum, x, {{"equation", equation}});
  return operands.size() == 1 ? Result(new_view_or_copy(node.heap(), operands[0].tensor(), result)) : result;
}

Result add_product(Node& node) {
  const Exprs x = node.promoted({"self", "mat1", "mat2"});
  if (node.real("alpha") != 1 || node.real("beta") != 1 || x[0].rank() != 1)
    return accumulating("mat1", "mat2", matmul)(node);
  return flattened(matmul(unflattened(x[1], 1), x[2]) + x[0], 0, -2);
}

Result linear_layer(Node& node) {
  const Expr result = dense(node.self(), node.tensor("weight"), node.tensor("bias"));
  return is_contiguous(self_of(node)) == true ? Result(new_contiguous(node.heap(), result)) : result;
}

Expr cosine_similarity(Node& node) {
  const Exprs x = broadcast_together(node.promoted({"x1", "x2"}));
  const int64_t axis = node.integer("dim");
  const auto unit = [&](const Expr& vectors) {
    return vectors / maximum(reduced(reduce_l2_norm, vectors, {axis}), node.real("eps"));
  };
  return reduced(reduce_sum, unit(x[0]) * unit(x[1]), {axis}, false);
}

Expr pairwise_distance(Node& node) {
  const Exprs x = node.promoted({"x1", "x2"});
  return vector_norm(floating(x[0] - x[1]) + node.real("eps"), node.real("p"), {-1}, node.flag("keepdim"));
}

Expr all_distances(Node& node) {
  node.ignore({"compute_mode"});
  return vector_norm(unsqueezed(node.tensor("x1"), {-2}) - unsqueezed(node.tensor("x2"), {-3}), node.real("p"), {-1},
                     false);
}

}  // namespace

Expr dense(const Expr& x, const Expr& weight, const Expr& bias) {
  if (weight.rank() == 1) return affine(matmul(x, weight), {}, bias);
  return !bias || bias.shape() == Shape{weight.dim(0)} ? linear(x, weight, bias) : linear(x, weight) + bias;
}

void add_linear_importers(AtenTable& table) {
  table.add("linear", linear_layer);
  table.add("matmul linalg_matmul mm bmm mv dot vdot", [](Node& node) {
    const Exprs x = factors(node);
    return product_of(x[0], x[1]);
  });
  table.add("outer ger", [](Node& node) { return outer_product(factors(node)[0], factors(node)[1]); });
  table.add("addmm", add_product);
  table.add("addmv", accumulating("mat", "vec", matmul));
  table.add("addr", accumulating("vec1", "vec2", outer_product));
  table.add("baddbmm", accumulating("batch1", "batch2", matmul));
  table.add("addbmm", accumulating("batch1", "batch2", [](const Expr& a, const Expr& b) {
              return reduced(reduce_sum, matmul(a, b), {0}, false);
            }));
  table.add("einsum", sum_of_products);
  table.add("tensordot", [](Node& node) {
    return contracted(factors(node)[0], factors(node)[1], node.ints("dims_self"), node.ints("dims_other"));
  });
  table.add("inner", [](Node& node) {
    const Exprs x = factors(node);
    return x[0].rank() == 0 || x[1].rank() == 0 ? x[0] * x[1] : contracted(x[0], x[1], {-1}, {-1});
  });
  table.add("bilinear", [](Node& node) {
    const Operands x{node.tensor("input1"), node.tensor("weight"), node.tensor("input2")};
    return affine(einsum(x, {{"equation", "...i,oij,...j->...o"}}), {}, node.tensor("bias"));
  });
  table.add("kron", kronecker);
  table.add("cross linalg_cross", cross_product);
  table.add("det linalg_det", [](Node& node) { return det(node.self()); });
  table.add("inverse linalg_inv", [](Node& node) { return formulas::matrix_inverse(node.self()); });
  table.add("cosine_similarity", cosine_similarity);
  table.add("pairwise_distance", pairwise_distance);
  table.add("cdist _cdist_forward", all_distances);
}

}  // namespace graphmill::from_pytorch
