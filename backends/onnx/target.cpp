#include "backends/onnx/target.h"

#include <onnx/defs/schema.h>

#include <map>

#include "formats/onnx/model.h"
#include "formats/onnx/tensor_proto.h"
#include "support/text.h"

namespace graphmill::to_onnx {
namespace {

using Parameters = std::vector<onnx::OpSchema::FormalParameter>;

/// `tensor(float)`, as schemas spell it.
std::string spelling(const Type& type) {
  const auto code = static_cast<onnx::TensorProto::DataType>(dtype_to_onnx(type.dtype()));
  const std::string tensor = "tensor(" + lower_case(onnx::TensorProto::DataType_Name(code)) + ")";
  return type.is_list() ? "seq(" + tensor + ")" : tensor;
}

/// `bound` has the type that each of the schema's variables stands for so far.
void check_types(const Form& form, const Parameters& parameters, const Types& types,
                 std::map<std::string_view, std::string>& bound) {
  for (std::size_t i = 0; i < types.size(); ++i) {
    if (types[i].is_unknown()) continue;
    require(i < parameters.size() || (i > 0 && parameters.back().GetOption() == onnx::OpSchema::Variadic),
            "{} cannot take all its operands", form.type);
    const auto& parameter = parameters[std::min(i, parameters.size() - 1)];
    const std::string type = spelling(types[i]);
    const bool is_listed = std::ranges::any_of(parameter.GetTypes(), [&](const std::string* t) { return *t == type; });
    const bool agrees =
        !parameter.GetIsHomogeneous() || bound.emplace(parameter.GetTypeStr(), type).first->second == type;
    require(is_listed && agrees, "{} does not work on {}", form.type, types[i].dtype());
  }
}

void check(const Form& form, const Types& results, int64_t opset, OnnxSchemas& schemas) {
  const onnx::OpSchema* schema = schemas.find(form.type, opset);
  require(schema && !schema->deprecated() && form.since <= opset, "opset {} has no such {}", opset, form.type);
  for (const auto& [name, value] : form.attributes) {
    require(schema->attributes().contains(name), "{} has no {} in opset {}", form.type, name, opset);
  }
  std::map<std::string_view, std::string> bound;
  check_types(form, schema->inputs(), map(form.inputs, [](const Input& input) { return input.type(); }), bound);
  check_types(form, schema->outputs(), results, bound);
  for (const Input& input : form.inputs) {
    if (const auto* inner = std::get_if<std::shared_ptr<const Form>>(&input.content()))
      check(**inner, {input.type()}, opset, schemas);
  }
}

}  // namespace

Target::Target(int64_t opset) : opset_(opset) {
  add_elementwise_forms(table_);
  add_structure_forms(table_);
  add_layer_forms(table_);
  add_special_forms(table_);
}

Form Target::form(const Op& op, int64_t opset) const {
  if (const Exporter* exporter = table_.find(op.def())) return (*exporter)(op, opset);
  Form form{.type = op.name(), .inputs = inputs_of(op), .attributes = op.attributes()};
  if (!op.def().is_opaque()) {
    require(op.def().is_debug, "ONNX has no equivalent");
    form.domain = own_onnx_domain;
  } else if (const std::size_t dot = op.name().rfind('.'); dot != std::string::npos) {
    form.domain = op.name().substr(0, dot);
    form.type = op.name().substr(dot + 1);
  } else if (!onnx_op_version(op.name(), newest_onnx_opset)) {
    form.domain = "custom";
  }
  return form;
}

std::string Target::objection(const Op& op, int64_t opset) const {
  try {
    const Form node = form(op, opset);
    if (node.domain.empty()) check(node, types_of(op.results()), opset, schemas_);
    return "";
  } catch (const Error& error) {
    return error.what();
  }
}

void Target::expect_same_meaning(const Op& op, int64_t source_opset) const {
  if (!op.def().is_opaque()) return;
  require(onnx_op_version(op.name(), source_opset) == onnx_op_version(op.name(), opset_),
          "{}: cannot be passed on as it is from opset {} to opset {}", op.place(), source_opset, opset_);
}

std::string Target::objection(const Op& op) const {
  if (!table_.find(op.def()) && op.def().decompose && !op.def().is_debug) return "ONNX has no equivalent";
  std::string cause = objection(op, opset_);
  if (cause.empty() || !objection(op, newest_onnx_opset).empty()) return cause;
  int64_t needed = opset_ + 1;
  while (!objection(op, needed).empty()) ++needed;
  return fmt::format("{}; use --opset {}", cause, needed);
}

}  // namespace graphmill::to_onnx
