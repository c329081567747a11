#include "ops/einsum.h"

#include <cctype>

#include "ops/coordinates.h"
#include "ops/define.h"
#include "ops/linear.h"
#include "ops/reduction.h"

namespace graphmill::ops {
namespace {

/// One for each axis: a letter's code, or for the axes of an ellipsis, their positions from its end (..., -2, -1).
using Labels = Ints;

constexpr std::string_view ellipsis = "...";

int64_t letter_count(std::string_view term) {
  return std::ranges::count_if(term, [](unsigned char letter) { return std::isalpha(letter); });
}

Labels labels_of(std::string_view term, int64_t ellipsis_rank) {
  const std::size_t dots = term.find(ellipsis);
  const bool has_dots = dots != std::string_view::npos;
  require(letter_count(term) + (has_dots ? std::ssize(ellipsis) : 0) == std::ssize(term),
          "the term {:?} may have only letters and one ellipsis", term);
  Labels letters(term.begin(), term.end());
  if (!has_dots) return letters;
  const auto gap = static_cast<int64_t>(dots);
  return joined(joined(sublist(letters, 0, gap), iota(-ellipsis_rank, 0)),
                sublist(letters, gap + std::ssize(ellipsis)));
}

struct Equation {
  explicit Equation(const Op& op) {
    std::string text = op.text("equation");
    std::erase(text, ' ');
    const std::size_t arrow = text.find("->");
    Texts terms(1);
    for (const char letter : text.substr(0, arrow)) letter == ',' ? terms.emplace_back() : terms.back() += letter;
    require(terms.size() == op.operand_count(), "the equation {:?} does not have {} operands", text,
            op.operand_count());
    for (std::size_t i = 0; i < terms.size(); ++i) add_input(terms[i], op.operand(i)->shape());
    const int64_t ellipsis_rank = sizes.empty() ? 0 : std::max<int64_t>(-sizes.begin()->first, 0);
    output = arrow == std::string::npos ? implied_output() : labels_of(text.substr(arrow + 2), ellipsis_rank);
    for (const int64_t label : output) {
      require(sizes.contains(label) && std::ranges::count(output, label) == 1,
              "each letter of the result of {:?} must be in an operand, and appear once", text);
    }
  }

  void add_input(std::string_view term, const Shape& shape) {
    const Labels& labels = inputs.emplace_back(labels_of(term, std::ssize(shape) - letter_count(term)));
    require(labels.size() == shape.size(), "the term {:?} does not fit the shape {}", term, shape);
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      Dim& size = sizes.try_emplace(labels[axis], 1).first->second;
      size = broadcast(size, shape[axis]);
    }
  }

  /// The ellipsis, and then the letters that appear once, in alphabetical order.
  Labels implied_output() const {
    const Labels all = std::accumulate(inputs.begin(), inputs.end(), Labels(), joined<int64_t>);
    Labels labels;
    for (const auto& [label, size] : sizes) {
      if (label < 0 || std::ranges::count(all, label) == 1) labels.push_back(label);
    }
    return labels;
  }

  /// The labels of the result, and of the operands from `first` on.
  Labels needed_from(int64_t first) const {
    return std::accumulate(inputs.begin() + first, inputs.end(), output, joined<int64_t>);
  }

  std::vector<Labels> inputs;
  Labels output;
  std::map<int64_t, Dim> sizes;
};

Labels among(Labels labels, const Labels& others) {
  std::erase_if(labels, [&](int64_t label) { return !contains(others, label); });
  return labels;
}

Labels without(Labels labels, const Labels& others) {
  std::erase_if(labels, [&](int64_t label) { return contains(others, label); });
  return labels;
}

struct Factor {
  Ints axes_of(const Labels& wanted) const {
    return map(wanted, [&](int64_t label) -> int64_t { return std::ranges::find(labels, label) - labels.begin(); });
  }
  Shape sizes_of(const Labels& wanted) const { return picked(x.shape(), axes_of(wanted)); }
  Expr arranged(const Labels& order) const { return transposed(x, axes_of(order)); }

  /// Summed over the labels that are not `needed`.
  Factor keeping(const Labels& needed) const {
    const Ints axes = axes_of(without(labels, needed));
    return {axes.empty() ? x : reduced(reduce_sum, x, axes, false), among(labels, needed)};
  }

  Expr x;
  Labels labels;
};

/// Takes the diagonal where a label repeats, and drops the axes that only broadcast.
Factor plain_factor(Expr x, Labels labels, const Equation& equation) {
  for (int64_t axis = x.rank() - 1; axis >= 0; --axis) {
    const int64_t first = std::ranges::find(labels, labels[axis]) - labels.begin();
    if (first < axis) {
      const Expr rows = positions_along(x, first);
      x = reduced(reduce_sum, select(equal(rows, positions_along(x, axis)), x, 0), {axis}, false);
    } else if (x.dim(axis) == 1 && equation.sizes.at(labels[axis]) != 1) {
      x = squeezed(x, {axis});
    } else {
      continue;
    }
    labels.erase(labels.begin() + axis);
  }
  return {x, labels};
}

/// One matrix product. Each label of a factor is either `needed` or in the other factor.
Factor contracted(const Factor& a, const Factor& b, const Labels& needed) {
  const Labels batch = among(among(a.labels, b.labels), needed);
  const Labels inner = without(a.labels, needed);
  const Labels rows = without(a.labels, b.labels);
  const Labels columns = without(b.labels, a.labels);
  const auto matrices = [&](const Factor& factor, const Labels& down, const Labels& across) {
    return reshaped(factor.arranged(joined(joined(batch, down), across)),
                    joined(factor.sizes_of(batch), {product(factor.sizes_of(down)), product(factor.sizes_of(across))}));
  };
  const Expr left = matrices(a, rows, inner);
  const Expr result = matmul(left, matrices(b, inner, columns));
  return {reshaped(result, joined(joined(sublist(result.shape(), 0, -2), a.sizes_of(rows)), b.sizes_of(columns))),
          joined(joined(batch, rows), columns)};
}

Expr einsum_by_products(Rewriter& op) {
  const Equation equation(*op);
  const Exprs operands = op.operands();
  Factor total = plain_factor(operands[0], equation.inputs[0], equation);
  for (int64_t i = 1; i < std::ssize(operands); ++i) {
    const Labels needed = equation.needed_from(i + 1);
    const Factor next = plain_factor(operands[i], equation.inputs[i], equation).keeping(joined(needed, total.labels));
    total = contracted(total.keeping(joined(needed, next.labels)), next, needed);
  }
  return total.keeping(equation.output).arranged(equation.output);
}

Shape einsum_shape(const Op& op) {
  const Equation equation(op);
  return map(equation.output, [&](int64_t label) { return equation.sizes.at(label); });
}

}  // namespace

const OpDef einsum{
    .name = "einsum",
    .operands = {many(data("values"))},
    .attributes = {required("equation", "")},
    .accepts = Accepts::Numbers,
    .infer = shaped(einsum_shape),
    .decompose = einsum_by_products,
};

void add_einsum_ops(OpTable& table) { table.add("einsum", {einsum}); }

}  // namespace graphmill::ops
