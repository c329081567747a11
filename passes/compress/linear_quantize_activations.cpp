#include "ops/activation.h"
#include "ops/algebra.h"
#include "ops/linear.h"
#include "ops/quantisation.h"
#include "ops/window.h"
#include "passes/name_filter.h"
#include "passes/precision/magnitudes.h"
#include "passes/precision/op_kinds.h"
#include "support/text.h"

namespace graphmill::passes {
namespace {

using namespace precision;

/// A result after the activation that the runtime fuses with its op.
Value& fused_result(const Op& op) {
  const Op* next = op.result().has_one_use() ? op.result().first_use()->user() : nullptr;
  return next && is_any_of(*next, {ops::relu, ops::relu6}) ? next->result() : op.result();
}

/// Puts a `quantize` and a `dequantize` between the ops that a runtime can compute in int8.
class ActivationQuantiser {
 public:
  ActivationQuantiser(Program& program, const Settings& options, const Context& context)
      : program_(&program),
        context_(&context),
        is_symmetric_(options.text("mode") == "linear_symmetric"),
        includes_(name_filter(options, "include")),
        excludes_(name_filter(options, "exclude")),
        measured_(calibrate(program, context)) {}

  int64_t run() {
    for (Op& op : program_->body()) {
      if (!(includes_(op.label()) || includes_("")) || (!op.label().empty() && excludes_(op.label()))) continue;
      const bool is_layer_op = is_any_of(op, {ops::conv, ops::linear, ops::matmul}) && is_layer(op);
      // An add or a pool joins a stretch of int8 that has already begun. So masks, which are added, stay floats.
      const bool continues = is_any_of(op, {ops::add, ops::avg_pool, ops::max_pool}) &&
                             std::ranges::all_of(op.operands(), [&](Value* x) { return chosen_set_.contains(x); });
      if (is_layer_op) choose(*op.operand(is_stored(*op.operand(0)) ? 1 : 0));
      if (is_layer_op || continues) choose(fused_result(op));
    }
    for (Value* value : chosen_) quantise(*value);
    return std::ssize(chosen_);
  }

 private:
  void choose(Value& value) {
    const auto found = measured_.find(&value);
    const bool is_done = value.producer() && value.producer()->is(ops::dequantize);
    const bool fits = found != measured_.end() && found->second.largest > 0 && !is_done && !value.is_block_output();
    if (fits && chosen_set_.insert(&value).second) chosen_.push_back(&value);
  }

  void quantise(Value& value) {
    const Magnitudes& seen = measured_.at(&value);
    const double step = is_symmetric_ ? seen.largest / 127 : (seen.highest - seen.lowest) / 255;
    const Tensor scale = Tensor::scalar(std::max(step, smallest_normal_half), value.dtype());
    const double zero = is_symmetric_ ? 0 : std::round(-128 - seen.lowest / scale.item<double>());
    const Tensor zero_point = Tensor::scalar(zero).cast(DType::Int8, Overflow::Saturate);

    Builder builder(*program_, value.producer() ? *value.producer()->next() : *program_->body().first());
    if (value.producer()) builder.set_origin(value.producer()->shared_origin());
    Op& narrow = builder.add_op(ops::quantize, {&value, Constant(scale), Constant(zero_point)}, {{"dtype", "int8"}});
    Op& wide = builder.add_op(ops::dequantize, {&narrow.result(), Constant(scale), Constant(zero_point)});
    value.replace_uses_with(wide.result());
    narrow.set_operand(0, &value);
    for (const Op* op : {&narrow, &wide}) {
      const Objection objection = catch_objection([&] { return context_->objection(*op); });
      if (!objection.empty()) at(op->place(), [&] { throw ObjectionError(objection); });
    }
  }

  Program* program_;
  const Context* context_;
  bool is_symmetric_;
  std::function<bool(std::string_view)> includes_;
  std::function<bool(std::string_view)> excludes_;
  Measurements measured_;
  Values chosen_;
  HashSet<const Value*> chosen_set_;
};

bool quantise_activations(Program& program, const Settings& options, const Context& context) {
  return at("linear_quantize_activations", [&] {
    if (!context.calibration)
      fail_usage("it takes the ranges of activations from your data; give some with --calibrate");
    const int64_t count = ActivationQuantiser(program, options, context).run();
    context.log.write(count > 0 ? Log::Level::Info : Log::Level::Warning,
                      fmt::format("linear_quantize_activations: {} went to int8", counted(count, "activation")));
    return count > 0;
  });
}

}  // namespace

Pass linear_quantize_activations() {
  return {
      "linear_quantize_activations",
      "Rounds what goes in and out of layers to int8, with ranges from --calibrate",
      {
          {"mode", "linear_symmetric", "linear adds zero points, to use every code", {"linear_symmetric", "linear"}},
          {"include", ".*", "Take only the ops whose name matches this regular expression"},
          {"exclude", "", "Leave the ops whose name matches this regular expression"},
      },
      quantise_activations};
}

}  // namespace graphmill::passes
