#include "ops/debug.h"

#include "ops/define.h"
#include "support/text.h"

namespace graphmill::ops {
namespace {

Types no_results(const Op&) { return {}; }

Tensors do_nothing(const Op&) { return {}; }

OpDef summary(std::string name, std::string_view wanted, bool (*fits)(const Shape&)) {
  return {
      .name = std::move(name),
      .operands = {data("x")},
      .attributes = {required("name", "")},
      .infer =
          [=](const Op& op) {
            require(!op.text("name").empty(), "name cannot be empty");
            require(!op.type().has_rank() || fits(op.shape()), "needs {}, not {}", wanted, op.type());
            return Types();
          },
      .kernel = do_nothing,
      .result_count = 0,
      .has_effects = true,
      .is_debug = true,
  };
}

OpDef gradient_hook(std::string name) {
  return {
      .name = std::move(name),
      .operands = {data("x")},
      .attributes = {required("function", "")},
      .accepts = Accepts::Floats,
      .infer =
          [](const Op& op) {
            require(!op.text("function").empty(), "function cannot be empty");
            return same_type(op);
          },
      .kernel = [](const Op& op) { return op.tensor(); },
      .has_effects = true,
      .is_debug = true,
  };
}

Tensors check_assertion(const Op& op) {
  if (!contains(op.tensor().values<int>(), 0)) return {};
  fail("assertion failed: {}",
       debug_message(op, map(op.variadic_operands(), [](const Value* value) { return value->constant()->load(); })));
}

}  // namespace

std::string debug_message(const Op& op, const Tensors& shown) {
  Texts parts = op.text("message").empty() ? Texts() : Texts{printable(op.text("message"))};
  const int64_t most = op.integer("summarize") < 0 ? INT64_MAX : op.integer("summarize");
  for (const Tensor& tensor : shown) {
    std::string elements = format_elements(Constant(tensor).read(0, std::min(tensor.size(), most)));
    if (tensor.size() > most) elements.insert(elements.size() - 1, most == 0 ? "..." : ", ...");
    parts.push_back(fmt::format("{}{} {}", tensor.dtype(), tensor.shape(), elements));
  }
  return fmt::format("{}", fmt::join(parts, " "));
}

const OpDef print{
    .name = "print",
    .operands = {many(any("values"))},
    .attributes = {{"message", ""}, {"summarize", -1}},
    .infer = no_results,
    .kernel = do_nothing,
    .result_count = 0,
    .has_effects = true,
    .is_debug = true,
};

const OpDef assert_{
    .name = "assert",
    .operands = {mask("condition"), many(any("data"))},
    .attributes = {{"message", ""}, {"summarize", 3}},
    .infer = no_results,
    .kernel = check_assertion,
    .result_count = 0,
    .has_effects = true,
    .is_debug = true,
};

const OpDef scalar_summary = summary("scalar_summary", "the shape [] or [1]",
                                     [](const Shape& shape) { return shape.empty() || may_equal(shape, {1}); });
const OpDef image_summary = summary("image_summary", "rank 4", [](const Shape& shape) { return shape.size() == 4; });
const OpDef tensor_summary =
    summary("tensor_summary", "a rank above 0", [](const Shape& shape) { return !shape.empty(); });
const OpDef histogram_summary =
    summary("histogram_summary", "a rank above 0", [](const Shape& shape) { return !shape.empty(); });

const OpDef insert_gradient_of = gradient_hook("insert_gradient_of");
const OpDef hook_backward = gradient_hook("hook_backward");

void add_debug_ops(OpTable& table) {
  table.add("debug", {print, assert_, scalar_summary, image_summary, tensor_summary, histogram_summary,
                      insert_gradient_of, hook_backward});
}

}  // namespace graphmill::ops
