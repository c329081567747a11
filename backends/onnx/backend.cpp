#include "convert/backend.h"

#include "backends/onnx/lower.h"
#include "backends/onnx/model.h"
#include "convert/overwrite.h"
#include "formats/onnx/model.h"

namespace graphmill {
namespace to_onnx {
namespace {

/// For a source that is not ONNX: the first with 4-bit and blocked weights.
constexpr int64_t usual_opset = 21;

Target target_for(const Context& context) {
  const int64_t opset = context.flags.integer("opset");
  if (opset < oldest_opset || opset > newest_onnx_opset) {
    fail_usage("--opset must be from {} to {}, not {}", oldest_opset, newest_onnx_opset, opset);
  }
  return Target(opset);
}

Attributes source_opset(const Program& program) {
  const int64_t opset = noted_number(program, onnx_opset_key()).value_or(usual_opset);
  return {{"opset", std::clamp(opset, oldest_opset, newest_onnx_opset)}};
}

Legality legality(const Context& context) {
  const auto target = std::make_shared<const Target>(target_for(context));
  return {.objection = [target](const Op& op) { return target->objection(op); },
          .lower = [target](Rewriter& op) { return lower(op, *target); }};
}

void write(const Program& program, const Path& output, const Context& context) {
  write_model(program, target_for(context), output, context.flags.flag("external-data"));
}

}  // namespace
}  // namespace to_onnx

Backend onnx_backend() {
  return {
      .name = "onnx",
      .description = "An ONNX model",
      .extension = ".onnx",
      .flags = {{"opset", to_onnx::usual_opset, "The ONNX opset to write; for an ONNX source its own, and at least 13"},
                {"external-data", false, "Put the weights in OUTPUT.data, as is done anyway past 2 GB"}},
      .model_defaults = to_onnx::source_opset,
      .legality = to_onnx::legality,
      .passes = {"legalise", "cleanup", "add_fp16_cast", "cleanup"},
      .write = to_onnx::write,
      .side_files = [](const Path& output) { return mentioned_side_files(output, ".data"); },
  };
}

}  // namespace graphmill
