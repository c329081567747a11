#include "backends/onnx/graph.h"

#include "formats/onnx/tensor_proto.h"
#include "formats/onnx/type.h"
#include "support/hash_map.h"
#include "support/text.h"
#include "support/unique_names.h"
#include "tensor/stream.h"

namespace graphmill::to_onnx {
namespace {

void write_attribute(onnx::AttributeProto& proto, const NamedAttribute& attribute) {
  using Proto = onnx::AttributeProto;
  proto.set_name(attribute.name);
  const auto write = [&]<class T>(const T& value) {
    if constexpr (std::is_integral_v<T>) {
      proto.set_i(value);
      return Proto::INT;
    } else if constexpr (std::is_same_v<T, double>) {
      proto.set_f(static_cast<float>(value));
      return Proto::FLOAT;
    } else if constexpr (std::is_same_v<T, std::string>) {
      proto.set_s(value);
      return Proto::STRING;
    } else if constexpr (std::is_same_v<T, Ints>) {
      proto.mutable_ints()->Add(value.begin(), value.end());
      return Proto::INTS;
    } else if constexpr (std::is_same_v<T, Reals>) {
      for (const double number : value) proto.add_floats(static_cast<float>(number));
      return Proto::FLOATS;
    } else if constexpr (std::is_same_v<T, Texts>) {
      proto.mutable_strings()->Add(value.begin(), value.end());
      return Proto::STRINGS;
    } else {
      write_tensor_proto(*proto.mutable_t(), "", value);
      return Proto::TENSOR;
    }
  };
  proto.set_type(std::visit(write, attribute.value.variant()));
}

void describe(onnx::ValueInfoProto& info, const std::string& name, const Type& type) {
  info.set_name(name);
  if (!type.is_unknown()) *info.mutable_type() = type_to_onnx(type);
}

/// ONNX's checker asks this of a model's own inputs and outputs.
void expect_rank(const std::string& name, const Type& type, std::string_view remedy) {
  require(type.has_rank() || type.is_list(), "the rank of {} is not known, and ONNX needs it; {}", quote(name), remedy);
}

class GraphWriter {
 public:
  explicit GraphWriter(const Target& target) : target_(&target) {}

  Needs write(const Program& program, onnx::GraphProto& graph) {
    graph.set_name("main");
    for (const Value* input : program.inputs()) {
      expect_rank(input->name, input->type(), "give its shape with --input");
      describe(*graph.add_input(), names_[input] = value_names_.claim(input->name), input->type());
    }
    const Texts outputs = claim_outputs(program);
    // Names from the source come before those that we make up.
    program.body().walk([&](const Op& op) {
      for (const Value* result : op.results()) {
        if (!result->name.empty()) name_of(*result);
      }
    });
    for (const Op& op : program.body()) write_op(op, graph);
    HashSet<std::string> copied;
    for (const auto& [name, value] : program.outputs()) {
      const std::string& written = outputs[graph.output_size()];
      expect_rank(name, value->type(), "fix the inputs that decide it");
      if (name_of(*value) != written && copied.insert(written).second) write_copy(*value, written, graph);
      describe(*graph.add_output(), written, value->type());
    }
    return std::move(needs_);
  }

 private:
  /// Gives each output's name to its value, where that has no other yet.
  Texts claim_outputs(const Program& program) {
    std::map<std::pair<std::string, const Value*>, std::string> claimed;
    for (const Value* input : program.inputs()) claimed[{input->name, input}] = names_.at(input);
    return map(program.outputs(), [&](const Program::Output& output) {
      std::string& name = claimed[{output.name, output.value}];
      if (name.empty()) name = value_names_.claim(output.name);
      if (output.value->producer()) names_.try_emplace(output.value, name);
      return name;
    });
  }

  const std::string& name_of(const Value& value) {
    std::string& name = names_[&value];
    if (!name.empty()) return name;
    if (value.constant()) return name = name_of(*value.constant(), value.name.empty() ? value.weight_name : value.name);
    const std::string fallback = value.producer() ? value.producer()->name() : "input";
    return name = value_names_.claim(printable(value.name.empty() ? fallback : value.name));
  }

  /// Short constants that are equal share an initialiser, unless they are weights that someone may look for by name.
  std::string name_of(const Constant& constant, const std::string& wanted) {
    constexpr int64_t most_shared = 16;
    std::string own;
    const bool is_shared = constant.size() <= 1 || (constant.size() <= most_shared && !is_float(constant.dtype()));
    std::string& name =
        is_shared ? shared_[fmt::format("{}{}", constant.dtype(), constant.shape()) + packed_bytes(constant)] : own;
    if (name.empty()) {
      name = value_names_.claim(wanted.empty() ? "constant" : printable(wanted));
      needs_.initialisers.push_back({name, constant});
    }
    return name;
  }

  std::string write_input(const Input& input, const std::string& origin, onnx::GraphProto& graph) {
    if (const auto* value = std::get_if<const Value*>(&input.content())) return *value ? name_of(**value) : "";
    if (const auto* literal = std::get_if<Constant>(&input.content())) return name_of(*literal, "");
    const NodeSpec& spec = *std::get<std::shared_ptr<const NodeSpec>>(input.content());
    std::string name = value_names_.claim(lower_case(spec.type));
    write_node(spec, origin, graph).add_output(name);
    return name;
  }

  onnx::NodeProto& write_node(const NodeSpec& spec, const std::string& origin, onnx::GraphProto& graph) {
    Texts inputs = map(spec.inputs, [&](const Input& input) { return write_input(input, origin, graph); });
    while (!inputs.empty() && inputs.back().empty()) inputs.pop_back();
    onnx::NodeProto& node = *graph.add_node();
    node.set_name(node_names_.claim(printable(origin.empty() ? spec.type : origin)));
    node.set_op_type(spec.type);
    if (!spec.domain.empty()) node.set_domain(*needs_.domains.insert(spec.domain).first);
    node.mutable_input()->Add(inputs.begin(), inputs.end());
    for (const NamedAttribute& attribute : spec.attributes) write_attribute(*node.add_attribute(), attribute);
    return node;
  }

  void write_copy(const Value& value, const std::string& name, onnx::GraphProto& graph) {
    require(!value.type().is_list() || target_->opset() >= 14, "passing a sequence on as it is needs --opset 14");
    write_node({"Identity", {&value}}, "", graph).add_output(name);
  }

  void write_op(const Op& op, onnx::GraphProto& graph) {
    const NodeSpec spec = target_->node_for(op);
    onnx::NodeProto& node = write_node(spec, op.origin().name, graph);
    for (const Value* result : op.results()) {
      node.add_output(name_of(*result));
      const bool cannot_be_inferred =
          !spec.domain.empty() && !result->type().is_unknown() && !result->is_block_output();
      if (cannot_be_inferred) describe(*graph.add_value_info(), name_of(*result), result->type());
    }
    for (std::size_t i = 0; i < spec.graphs.size(); ++i) {
      onnx::AttributeProto& attribute = *node.add_attribute();
      attribute.set_name(spec.graphs[i]);
      attribute.set_type(onnx::AttributeProto::GRAPH);
      attribute.mutable_g()->set_name(spec.graphs[i]);
      write_block(op.block(i), *attribute.mutable_g());
    }
  }

  void write_block(const Block& block, onnx::GraphProto& graph) {
    const Values inputs = block.inputs();
    for (const Value* input : inputs) {
      describe(*graph.add_input(), name_of(*input), input->type());
      if (input == inputs[0]) describe(*graph.add_input(), value_names_.claim("goes_on"), Type::scalar(DType::Bool));
    }
    for (const Op& op : block) write_op(op, graph);
    // Runtimes want each output to come from a node of its own in this graph.
    HashSet<const Value*> given;
    for (const Value* value : block.outputs()) {
      const bool is_local = value->producer() ? value->producer()->parent() == &block
                                              : value->type().is_list() && contains(inputs, value);
      const bool needs_copy = !is_local || !given.insert(value).second;
      const std::string name = needs_copy ? value_names_.claim("output") : name_of(*value);
      if (needs_copy) write_copy(*value, name, graph);
      describe(*graph.add_output(), name, value->type());
    }
  }

  const Target* target_;
  UniqueNames value_names_;
  UniqueNames node_names_;
  HashMap<const Value*, std::string> names_;
  HashMap<std::string, std::string> shared_;  // by type and bytes
  Needs needs_;
};

}  // namespace

Needs write_graph(const Program& program, const Target& target, onnx::GraphProto& graph) {
  return GraphWriter(target).write(program, graph);
}

}  // namespace graphmill::to_onnx
