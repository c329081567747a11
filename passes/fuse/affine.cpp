#include "passes/fuse/affine.h"

#include "ops/algebra.h"
#include "ops/layout.h"
#include "ops/linear.h"
#include "ops/normalisation.h"
#include "ops/window.h"
#include "tensor/deferred.h"
#include "tensor/strided.h"

namespace graphmill::passes {
namespace {

/// y * scale + shift, with one number for each of a layer's channels. A part that is empty is left out.
struct Affine {
  Reals scale;
  Reals shift;
  std::string scale_name;
  std::string shift_name;
};

/// The op that a pattern has named `layer`, and the transpose, if any, that makes `y` of it.
class Layer {
 public:
  Layer(Match& match, bool in_float16)
      : match_(&match), op_(&match.op("layer")), in_float16_(in_float16 || op_->dtype() == DType::Float16) {
    const int64_t rank = op_->result().rank();
    const bool is_product = op_->is(ops::linear) || op_->is(ops::matmul);
    const bool has_axis = find_attribute(op_->attributes(), "axis") != nullptr;
    begin_ = has_axis ? op_->axis() : is_product ? rank - 1 : 1;
    end_ = has_axis ? rank : begin_ + 1;
    if (op_->is(ops::matmul) && op_->rank("y") != 2) throw NotKnown("needs a matrix");
    sizes_ = fixed(sublist(op_->result().shape(), begin_, end_));
    const Op* turn = match["y"].made_by(ops::transpose);
    perm_ = turn ? ops::permutation(*turn) : iota(0, rank);
  }

  bool has_channels_at(int64_t axis) const { return perm_[axis] == begin_ && sizes_.size() == 1; }

  /// Empty unless a constant that broadcasts against `y` has one value for each channel.
  Reals per_channel(const Constant& constant) const {
    const int64_t rank = std::ssize(perm_);
    if (constant.rank() > rank) return {};
    const Ints inverse = ops::inverse_permutation(perm_);
    const Ints padded = joined(Ints(rank - constant.rank(), 1), constant.shape());
    if (!varies_only_along(picked(padded, inverse), op_->result().shape(), begin_, end_)) return {};
    const Tensor turned = transposed(constant.load().reshaped(padded), inverse);
    return broadcast(turned.reshaped(sublist(turned.shape(), begin_, end_)), sizes_).values<double>();
  }

  /// What replaces the root of the match, if the layer can take `affine` in.
  Expr followed_by(const Affine& affine) const {
    if (affine.scale.empty() && affine.shift.empty()) return {};
    const bool is_norm = op_->def().has_operand("gamma");
    const std::string_view weight = is_norm ? "gamma" : op_->is(ops::matmul) ? "y" : "weight";
    const std::string_view bias = is_norm ? "beta" : "bias";
    Values operands = op_->operands();
    const auto operand = [&](std::string_view name) -> Value*& { return operands[op_->def().position_of(name)]; };
    if (!has_modest_bias(bias, affine)) return {};
    if (!affine.scale.empty()) {
      if (!is_safe(affine.scale, operand(weight)) || (!is_norm && flushes(affine.scale, op_->constant(weight))))
        return {};
      operand(weight) = is_norm ? updated_vector(weight, 1, {affine.scale, {}}, affine.scale_name)
                                : named(scaled_weight(op_->constant(weight), affine.scale), operand(weight), "");
    }
    if (!affine.shift.empty() || (!op_->is(ops::matmul) && op_->has(bias))) {
      operand(bias) = updated_vector(bias, 0, affine, affine.shift_name);
    }
    match_->set_origin(op_->shared_origin());
    return transposed(match_->build(op_->def(), operands, op_->attributes()), perm_);
  }

 private:
  /// A weight that others read would be stored twice. A huge factor could overflow it, where the result was finite.
  bool is_safe(const Reals& scale, const Value* weight) const {
    constexpr double largest_factor = 1e6;
    const DType dtype = op_->dtype();
    if (!is_float(dtype) || (weight && !(weight->constant() && weight->has_one_use()))) return false;
    const double size = bit_width(dtype) < 32 && weight ? weight->constant()->statistics().largest_finite : 1;
    const double limit = std::min(largest_factor, highest(dtype) / std::max(size, 1.0));
    return std::ranges::all_of(scale, [&](double factor) { return std::abs(factor) <= limit; });
  }

  /// Whether a channel's weights would sink among float16's subnormals. One whose factor all but switches it off may.
  bool flushes(const Reals& scale, const Constant& weight) const {
    constexpr double small_factor = 0x1p-6;  // a larger one is worth no reading of the weight
    constexpr double few_digits = 0x1p-15;
    constexpr double switched_off = 0x1p-22;  // of the largest factor
    const Reals sizes = map(scale, [](double factor) { return std::abs(factor); });
    const double least = std::ranges::max(sizes) * switched_off;
    return in_float16_ && std::ranges::any_of(sizes, [&](double size) {
             return size > least && size < small_factor && size * weight.statistics().largest_finite < few_digits;
           });
  }

  /// Before `affine` and after it.
  bool has_modest_bias(std::string_view name, const Affine& affine) const {
    if (op_->is(ops::matmul)) return true;
    const auto is_modest = [&](double term) { return is_modest_term(term, op_->dtype()); };
    return std::ranges::all_of(updated_values(name, 0, {}), is_modest) &&
           std::ranges::all_of(updated_values(name, 0, affine), is_modest);
  }

  Constant scaled_weight(const Constant& weight, const Reals& scale) const {
    const bool is_last = op_->is(ops::conv_transpose) || (op_->is(ops::matmul) && !op_->flag("transpose_y"));
    const int64_t groups = op_->is(ops::conv_transpose) ? op_->integer("groups") : 1;
    if (groups == 1) return deferred::scaled(weight, is_last ? 1 : 0, Tensor::vector(scale));
    // Each input has kernels for the outputs of its own group only.
    const int64_t inputs = weight.shape()[0];
    const int64_t outputs = weight.shape()[1];
    const Tensor factors = broadcast(Tensor::of({groups, 1, outputs}, scale), {groups, inputs / groups, outputs});
    const Constant kernels = weight.reshaped(joined({inputs * outputs}, sublist(weight.shape(), 2)));
    return deferred::scaled(kernels, 0, factors).reshaped(weight.shape());
  }

  Reals updated_values(std::string_view name, double if_absent, const Affine& affine) const {
    Reals values = op_->has(name) ? op_->reals(name) : Reals(element_count(sizes_), if_absent);
    for (std::size_t i = 0; i < affine.scale.size(); ++i) values[i] *= affine.scale[i];
    for (std::size_t i = 0; i < affine.shift.size(); ++i) values[i] += affine.shift[i];
    return values;
  }

  Value* updated_vector(std::string_view name, double if_absent, const Affine& affine, const std::string& label) const {
    return named(Tensor::of(sizes_, updated_values(name, if_absent, affine)).cast(op_->dtype()), op_->operand(name),
                 label);
  }

  Value* named(const Constant& constant, const Value* old, const std::string& label) const {
    const Expr value = match_->constant(constant);
    value->weight_name = old ? old->weight_name : label;
    return value.get();
  }

  Match* match_;
  const Op* op_;
  bool in_float16_;
  int64_t begin_;  // of the axes of the result that hold the channels
  int64_t end_;
  Ints sizes_;
  Ints perm_;
};

std::string layer_pattern(std::string_view layers) { return fmt::format("y: (transpose?(layer: ({})))", layers); }

Expr fold_scale(Match& match, const Layer& layer) {
  Reals scale = layer.per_channel(*match["c"]->constant());
  if (match->is(ops::real_div)) scale = map(scale, [](double divisor) { return 1 / divisor; });
  return layer.followed_by({.scale = scale, .scale_name = match["c"]->weight_name});
}

Expr fold_shift(Match& match, const Layer& layer) {
  if (!is_float(match->dtype())) return {};
  Reals shift = layer.per_channel(*match["c"]->constant());
  if (match->is(ops::sub)) shift = map(shift, std::negate());
  return layer.followed_by({.shift = shift, .shift_name = match["c"]->weight_name});
}

Expr fold_batch_norm(Match& match, const Layer& layer) {
  if (!layer.has_channels_at(1)) return {};
  const Reals mean = match->reals("mean");
  const Reals variance = match->reals("variance");
  Affine affine{match["gamma"] ? match->reals("gamma") : Reals(mean.size(), 1),
                match["beta"] ? match->reals("beta") : Reals(mean.size(), 0)};
  for (std::size_t i = 0; i < mean.size(); ++i) {
    affine.scale[i] /= std::sqrt(variance[i] + match->real("epsilon"));
    affine.shift[i] -= mean[i] * affine.scale[i];
  }
  return layer.followed_by(affine);
}

Fold fold_at(std::string pattern, Expr (*fold)(Match&, const Layer&)) {
  return [pattern = std::move(pattern), fold](bool in_float16) {
    return Rewrite{{pattern}, [=](Match& match) { return fold(match, Layer(match, in_float16)); }};
  };
}

}  // namespace

Pass folding_pass(std::string name, std::string description, std::vector<Fold> folds) {
  return {std::move(name),
          std::move(description),
          {},
          [folds = std::move(folds)](Program& program, const Settings&, const Context& context) {
            const bool in_float16 = context.flags.text("precision") == "float16";
            return apply_legally(program, context, map(folds, [&](const Fold& fold) { return fold(in_float16); }));
          }};
}

bool is_modest_term(double term, DType dtype) { return std::abs(term) <= (bit_width(dtype) < 32 ? 128 : 2048); }

Fold scale_into(std::string_view layers) {
  return fold_at(fmt::format("mul({0}, $c) | real_div({0}, $c)", layer_pattern(layers)), fold_scale);
}

Fold shift_into(std::string_view layers) {
  return fold_at(fmt::format("add({0}, $c) | sub({0}, $c)", layer_pattern(layers)), fold_shift);
}

Fold batch_norm_into(std::string_view layers) {
  return fold_at(fmt::format("batch_norm({}, $mean, $variance, gamma, beta)", layer_pattern(layers)), fold_batch_norm);
}

bool varies_only_along(const Ints& constant, const Shape& shape, int64_t begin, int64_t end) {
  const int64_t missing = std::ssize(shape) - std::ssize(constant);
  return missing >= 0 && std::ranges::all_of(iota(missing, std::ssize(shape)), [&](int64_t axis) {
           const int64_t size = constant[axis - missing];
           return size == 1 || (begin <= axis && axis < end && shape[axis] == size);
         });
}

}  // namespace graphmill::passes
