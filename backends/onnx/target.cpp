#include "backends/onnx/target.h"

#include <onnx/defs/schema.h>

#include <map>

#include "formats/onnx/model.h"
#include "support/text.h"

namespace graphmill::to_onnx {
namespace {

using Parameters = std::vector<onnx::OpSchema::FormalParameter>;

/// `tensor(float)`, as schemas spell it.
std::string spelling(const Type& type) {
  const auto code = static_cast<onnx::TensorProto::DataType>(element_type(type.dtype()));
  const std::string tensor = "tensor(" + lower_case(onnx::TensorProto::DataType_Name(code)) + ")";
  return type.is_list() ? "seq(" + tensor + ")" : tensor;
}

/// `bound` has the type that each of the schema's variables stands for so far.
void check_types(const NodeSpec& node, const Parameters& parameters, const Types& types,
                 std::map<std::string_view, std::string>& bound) {
  for (std::size_t i = 0; i < types.size(); ++i) {
    if (types[i].is_unknown()) continue;
    object_unless(i < parameters.size() || (i > 0 && parameters.back().GetOption() == onnx::OpSchema::Variadic),
                  "{} cannot take all its operands", node.type);
    const auto& parameter = parameters[std::min(i, parameters.size() - 1)];
    const std::string type = spelling(types[i]);
    const bool is_listed = std::ranges::any_of(parameter.GetTypes(), [&](const std::string* t) { return *t == type; });
    const bool agrees =
        !parameter.GetIsHomogeneous() || bound.emplace(parameter.GetTypeStr(), type).first->second == type;
    object_unless(is_listed && agrees, "{} does not work on {}", node.type, types[i].dtype());
  }
}

void check(const NodeSpec& node, const Types& results, int64_t opset, OnnxSchemas& schemas) {
  const onnx::OpSchema* schema = schemas.find(node.type, opset);
  object_unless(schema && !schema->deprecated() && node.since <= opset, "opset {} has no such {}", opset, node.type);
  for (const auto& [name, value] : node.attributes) {
    object_unless(schema->attributes().contains(name), "{} has no {} in opset {}", node.type, name, opset);
  }
  std::map<std::string_view, std::string> bound;
  check_types(node, schema->inputs(), map(node.inputs, [](const Input& input) { return input.type(); }), bound);
  check_types(node, schema->outputs(), results, bound);
  for (const Input& input : node.inputs) {
    if (const auto* inner = std::get_if<std::shared_ptr<const NodeSpec>>(&input.content()))
      check(**inner, {input.type()}, opset, schemas);
  }
}

}  // namespace

Target::Target(int64_t opset) : opset_(opset) {
  add_elementwise_exporters(exporters_);
  add_structure_exporters(exporters_);
  add_layer_exporters(exporters_);
  add_special_exporters(exporters_);
}

NodeSpec Target::node_for(const Op& op, int64_t opset) const {
  if (const Exporter* exporter = exporters_.find(op.def())) return (*exporter)(op, opset);
  NodeSpec node{.type = op.name(), .inputs = inputs_of(op), .attributes = op.attributes()};
  if (!op.def().is_opaque()) {
    object_unless(op.def().is_debug, "ONNX has no equivalent");
    node.domain = own_onnx_domain;
  } else if (const std::size_t dot = op.name().rfind('.'); dot != std::string::npos) {
    node.domain = op.name().substr(0, dot);
    node.type = op.name().substr(dot + 1);
  } else if (!onnx_op_version(op.name(), newest_onnx_opset)) {
    node.domain = "custom";
  }
  return node;
}

Objection Target::objection(const Op& op, int64_t opset) const {
  return catch_objection([&] {
    const NodeSpec spec = node_for(op, opset);
    if (spec.domain.empty()) check(spec, types_of(op.results()), opset, schemas_);
    return Objection();
  });
}

void Target::expect_same_meaning(const Op& op, int64_t source_opset) const {
  if (!op.def().is_opaque()) return;
  require(onnx_op_version(op.name(), source_opset) == onnx_op_version(op.name(), opset_),
          "{}: cannot be passed on as it is from opset {} to opset {}", op.place(), source_opset, opset_);
}

Objection Target::objection(const Op& op) const {
  if (!exporters_.find(op.def()) && op.def().decompose && !op.def().is_debug) return "ONNX has no equivalent";
  Objection cause = objection(op, opset_);
  if (cause.empty() || !objection(op, newest_onnx_opset).empty()) return cause;
  int64_t needed = opset_ + 1;
  while (!objection(op, needed).empty()) ++needed;
  return {cause.text(), fmt::format("use --opset {}", needed), fmt::format("opset {}", needed)};
}

}  // namespace graphmill::to_onnx
