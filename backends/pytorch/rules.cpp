#include "backends/pytorch/rules.h"

#include "backends/python/rules.h"
#include "ops/activation.h"
#include "ops/arithmetic.h"
#include "ops/determinant.h"
#include "ops/einsum.h"
#include "ops/indexing.h"
#include "ops/layout.h"
#include "ops/linear.h"
#include "ops/list.h"
#include "ops/logic.h"
#include "ops/math.h"
#include "ops/normalisation.h"
#include "ops/quantisation.h"
#include "ops/random.h"
#include "ops/recurrent.h"
#include "ops/reduction.h"
#include "ops/resize.h"
#include "ops/sampling.h"
#include "ops/shaping.h"
#include "ops/window.h"

namespace graphmill::pytorch {
namespace {

using namespace python;

Code transpose(RuleContext& op) {
  const Ints perm = ops::permutation(*op);
  Ints moved = iota(0, std::ssize(perm));
  std::erase_if(moved, [&](int64_t axis) { return perm[axis] == axis; });
  if (moved.empty()) return op["x"];
  return op(moved.size() == 2 ? "{x}.transpose({})" : "{x}.permute({})",
            {listed(integer_literals(moved.size() == 2 ? moved : perm))});
}

Code pad(RuleContext& op) {
  const Shape amounts = op->elements("pad");
  const int64_t first =
      (std::ranges::find_if(amounts, [](const Dim& amount) { return amount != 0; }) - amounts.begin()) / 2;
  if (first == op->rank()) return op["x"];
  const std::string& mode = op->text("mode");
  if (mode == "constant") {
    const Code value =
        op->has("constant_val") && op->operand("constant_val")->scalar() != 0 ? op("value={#constant_val}") : "";
    return op("F.pad({x}, {}, {})", {tuple(padding_from(op, first).value()), value});
  }
  const int64_t start = std::min<int64_t>(first, 2);
  const std::optional<Codes> padding = padding_from(op, start);
  if (!padding || start == 0 || op->rank() - start > 3 || !has_room_to_pad(*op)) return padded_by_index(op);
  return op("F.pad({x}, {}, mode={})", {tuple(*padding), string_literal(mode == "wrap" ? "circular" : mode)});
}

Code gather(RuleContext& op) {
  if (Code layer = embedding(op); !layer.empty()) return layer;
  const bool is_number = op->type("indices").has_rank() && op->rank("indices") == 0 && op.is_number("indices");
  return subscript(op["x"], op->type().has_rank() ? op->axis() : op->integer("axis"),
                   is_number ? op.number("indices") : op["indices"]);
}

Code scatter(RuleContext& op) {
  const std::string& mode = op->text("mode");
  const Code arguments = op("{axis}, {}, {updates}", {wrapped_indices(op, "indices", op->integer("axis"))});
  if (mode == "update" || mode == "add")
    return op("{x}.{}({})", {mode == "add" ? "scatter_add" : "scatter", arguments});
  return op("{x}.scatter_reduce({}, {})", {arguments, string_literal(mode == "mul" ? "prod" : "a" + mode)});
}

Code scatter_nd(RuleContext& op) {
  const std::string& mode = op->text("mode");
  if (mode != "update" && mode != "add") return "";
  return op("{x}.index_put({indices}.unbind(-1), {updates}, {})", {mode == "add" ? "accumulate=True" : ""});
}

/// `ceil_mode`, where it makes a difference.
Code rounding(const Op& op) { return has_overhang(op) ? "ceil_mode=True" : ""; }

Code max_pool(RuleContext& op) {
  return pool(op, "max", {keyword("dilation", per_axis(ops::window_of(*op).dilations), "1"), rounding(*op)});
}

Code avg_pool(RuleContext& op) {
  const ops::Window window = ops::window_of(*op);
  const bool is_padded = window.before != Shape(window.before.size(), 0);
  // In three dimensions, the window must fit the input without its padding.
  if (per_axis(window.dilations) != "1" || (window.kernel.size() == 3 && (is_padded || has_overhang(*op)))) return "";
  return pool(op, "avg",
              {rounding(*op), is_padded && op->flag("exclude_padding_from_average") ? "count_include_pad=False" : ""});
}

Code rms_norm(RuleContext& op) {
  if (op->has("beta")) return "";
  const Code sizes = "[" + listed(map(iota(op->axis(), op->rank()), [&](int64_t axis) { return op.size(axis); })) + "]";
  if (op->has("gamma") && op->is_constant("gamma")) {
    const Ints shape = fixed(op->shape("gamma"));
    const Code features = setting("features", shape.size() == 1 ? std::to_string(shape[0]) : attribute_literal(shape));
    const Code layer = op.layer("nn.RMSNorm", {features, op("eps={epsilon}")}, {op.slot("gamma", "weight")});
    if (!layer.empty()) return invocation(layer, {op["x"]});
  }
  return op("F.rms_norm({x}, {}, {gamma}, eps={epsilon})", {sizes});
}

Code attention(RuleContext& op) {
  const Shape batch = sublist(op->shape(), 0, -2);
  const bool is_grouped = op->rank() == 4 && op->rank("key") == 4 && surely_differ(op->type("key").dim(1), batch[1]);
  const bool fits = op->rank("key") == op->rank() && op->rank("value") == op->rank() &&
                    op->result().rank() == op->rank() && may_equal(sublist(op->result().shape(), 0, -2), batch) &&
                    may_equal(sublist(op->shape("key"), 0, -2), sublist(op->shape("value"), 0, -2)) &&
                    (is_grouped ? batch[1] != 1 : may_equal(sublist(op->shape("key"), 0, -2), batch));
  if (!fits || (op->has("attn_mask") && (op->flag("is_causal") || op->rank("attn_mask") < 2))) return "";
  const Dim& size = op->type().dim(-1);
  const double scale = op->real("scale");
  const bool is_usual = scale == 0 || (size.is_constant() && std::abs(scale * std::sqrt(size.value()) - 1) < 1e-6);
  return invocation("F.scaled_dot_product_attention",
                    {op("{query}, {key}, {value}"), op->has("attn_mask") ? op["attn_mask"] : "",
                     keyword("is_causal", op("{is_causal}"), "False"), is_usual ? "" : op("scale={scale}"),
                     is_grouped ? "enable_gqa=True" : ""});
}

Code resample(RuleContext& op) {
  const std::string& mode = op->text("mode");
  if (op->rank() != 4 && (op->rank() != 5 || mode == "cubic")) return "";
  return op("F.grid_sample({x}, {coordinates}, {}, {padding_mode}, align_corners={align_corners})",
            {string_literal(mode == "nearest" ? mode : "bi" + mode)});
}

Code recurrent(RuleContext& op) {
  return recurrent_layer(op, {op->text("direction") == "bidirectional" ? "bidirectional=True" : ""});
}

}  // namespace

Rules rules() {
  return {
      {&ops::floor_div,
       [](RuleContext& op) { return op(is_float(op->dtype()) ? "torch.floor({?x} / {?y})" : "{?x} // {?y}"); }},
      {&ops::trunc_div, R"(torch.div({x}, {?y}, rounding_mode="trunc"))"},
      {&ops::trunc_mod, "torch.fmod({x}, {?y})"},
      {&ops::shift_left, "{x} << {y}"},
      {&ops::shift_right, "{x} >> {y}"},
      {&ops::select, "torch.where({cond}, {?a}, {?b})"},

      {&ops::gelu,
       [](RuleContext& op) {
         return op(op->text("mode") == "EXACT" ? "F.gelu({x})" : R"(F.gelu({x}, approximate="tanh"))");
       }},
      {&ops::sigmoid_hard,
       [](RuleContext& op) {
         return std::abs(op->real("alpha") * 6 - 1) < 1e-6 && op->real("beta") == 0.5 ? op("F.hardsigmoid({x})") : "";
       }},
      {&ops::thresholded_relu, "F.threshold({x}, {alpha}, 0.0)"},

      {&ops::transpose, transpose},
      {&ops::pad, pad},
      {&ops::pixel_shuffle, "F.pixel_shuffle({x}, {block_size})"},
      {&ops::pixel_unshuffle, "F.pixel_unshuffle({x}, {block_size})"},
      {&ops::random_uniform, "torch.empty([{*shape}], {new}).uniform_({low}, {high})"},
      {&ops::random_normal, "torch.empty([{*shape}], {new}).normal_({mean}, {stddev})"},

      {&ops::gather, gather},
      {&ops::gather_along_axis,
       [](RuleContext& op) {
         return op("{x}.gather({axis}, {})", {wrapped_indices(op, "indices", op->integer("axis"))});
       }},
      {&ops::gather_nd,
       [](RuleContext& op) { return op->integer("batch_dims") == 0 ? op("{x}[{indices}.unbind(-1)]") : ""; }},
      {&ops::scatter_along_axis, scatter},
      {&ops::scatter_nd, scatter_nd},

      {&ops::reduce_max, [](RuleContext& op) { return reduction(op, "amax"); }},
      {&ops::reduce_min, [](RuleContext& op) { return reduction(op, "amin"); }},
      {&ops::log_softmax, "F.log_softmax({x}, {dim}={axis})"},  // not shared, since Paddle's stops at -64
      {&ops::reduce_log_sum_exp, [](RuleContext& op) { return op->has("axes") ? reduction(op, "logsumexp") : ""; }},
      {&ops::einsum, "torch.einsum({equation}, {*values})"},
      {&ops::scaled_dot_product_attention, attention},

      {&ops::max_pool, max_pool},
      {&ops::avg_pool, avg_pool},
      {&ops::layer_norm, layer_norm},
      {&ops::rms_norm, rms_norm},
      {&ops::resize, interpolation},
      {&ops::resample, resample},
      {&ops::rnn, recurrent},
      {&ops::gru, recurrent},
      {&ops::lstm, recurrent},
  };
}

bool computes(const OpDef& def, DType dtype) {
  const auto is_among = [&](std::initializer_list<const OpDef*> defs) { return contains(defs, &def); };
  if (is_among({&ops::cast, &ops::bitcast, &ops::identity, &ops::shape, &ops::reshape, &ops::squeeze, &ops::expand_dims,
                &ops::transpose, &ops::split, &ops::concat, &ops::make_list, &ops::list_insert, &ops::dequantize,
                &ops::equal}))
    return true;
  if (is_among({&ops::det, &ops::avg_pool, &ops::resize, &ops::resample, &ops::range_1d}) && is_float(dtype))
    return bit_width(dtype) >= 32;
  if (is_float(dtype)) return bit_width(dtype) >= 16;
  if (is_among({&ops::conv, &ops::max_pool, &ops::resample})) return false;
  if (dtype == DType::Bool) return !is_among({&ops::reduce_argmax, &ops::reduce_argmin, &ops::pad, &ops::topk});
  return dtype == DType::UInt8 || !is_unsigned(dtype);
}

}  // namespace graphmill::pytorch
