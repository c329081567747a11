#include "frontends/coreml/blocks.h"

#include <ranges>

#include "ops/algebra.h"
#include "proto/mil.pb.h"
#include "support/text.h"

namespace graphmill::from_coreml {
namespace {

std::string name_of(const mil::Operation& op) {
  const auto name = op.attributes().find("name");
  if (name != op.attributes().end()) {
    for (const std::string& text : name->second.immediatevalue().tensor().strings().values()) return text;
  }
  return op.outputs().empty() ? "" : op.outputs(0).name();
}

}  // namespace

BlockReader::BlockReader(Program& program, Literals& literals, coreml::Target target)
    : builder_(program), literals_(&literals), target_(target), scopes_(1) {}

void BlockReader::define(const std::string& name, Binding binding) {
  Value* const* value = std::get_if<Value*>(&binding);
  if (value && (*value)->name.empty()) (*value)->name = name;
  require(scopes_.back().emplace(name, std::move(binding)).second, "{} is defined twice", quote(name));
}

const Binding& BlockReader::find(const std::string& name) const {
  for (const auto& scope : scopes_ | std::views::reverse) {
    if (const auto found = scope.find(name); found != scope.end()) return found->second;
  }
  fail("{} is not defined", quote(name));
}

Value& BlockReader::value(const std::string& name) const {
  require(std::holds_alternative<Value*>(find(name)), "{} is text, not a tensor", quote(name));
  return *std::get<Value*>(find(name));
}

Binding BlockReader::literal(const mil::Value& value) {
  auto content = literals_->read(value);
  if (const Constant* constant = std::get_if<Constant>(&content)) return builder_.constant(*constant).get();
  return std::get<Texts>(std::move(content));
}

/// Before iOS18, the parameters of compressed weights are attributes.
Node::Parameters BlockReader::parameters(const mil::Operation& op) {
  Node::Parameters parameters;
  for (const auto& [name, argument] : op.inputs()) {
    parameters[name] = map(argument.arguments(), [&](const mil::Argument::Binding& binding) {
      return binding.has_value() ? literal(binding.value()) : find(binding.name());
    });
  }
  for (const auto& [name, attribute] : op.attributes()) {
    if (name != "name" && op.type().starts_with("constexpr_")) parameters[name] = {literal(attribute)};
  }
  return parameters;
}

void BlockReader::read_ops(const mil::Block& block) {
  for (const mil::Operation& op : block.operations())
    at([&] { return fmt::format("{} {}", printable(op.type()), quote(name_of(op))); }, [&] { read(op); });
}

Exprs BlockReader::read_inner(const mil::Block& block, const Exprs& inputs) {
  require(block.inputs_size() == std::ssize(inputs), "a block takes {}, not {}", counted(block.inputs_size(), "input"),
          inputs.size());
  scopes_.emplace_back();
  for (int i = 0; i < block.inputs_size(); ++i) define(block.inputs(i).name(), inputs[i].get());
  read_ops(block);
  const Exprs outputs = map(block.outputs(), [&](const std::string& name) { return builder_.use(&value(name)); });
  scopes_.pop_back();
  return outputs;
}

void BlockReader::read(const mil::Operation& op) {
  if (op.type() == "const") return read_constant(op);
  builder_.set_origin({name_of(op), op.type()});
  const Node node(builder_, target_, parameters(op),
                  map(op.outputs(), [](const mil::NamedValueType& output) { return read_type(output.type()); }),
                  map(op.blocks(), [&](const mil::Block& block) -> Builder::Body {
                    return [this, &block](const Exprs& inputs) { return read_inner(block, inputs); };
                  }));
  if (op.type() == "classify") return read_classifier(op, node);
  if (op.type() == "write_state") return write_state(op, node);
  const auto importer = importers_.find(op.type());
  define_results(op, node, importer == importers_.end() ? node.opaque(op.type()) : importer->second(node));
}

void BlockReader::read_constant(const mil::Operation& op) {
  const auto content = op.attributes().find("val");
  require(content != op.attributes().end() && op.outputs_size() == 1, "needs a value and one output");
  const mil::NamedValueType& output = op.outputs(0);
  const Binding binding = literal(content->second);
  if (Value* const* constant = std::get_if<Value*>(&binding)) {
    const Type declared = read_type(output.type());
    require(may_equal((*constant)->type(), declared), "holds {}, but is declared {}", (*constant)->type(), declared);
    (*constant)->weight_name = output.name();
  }
  define(output.name(), binding);
}

void BlockReader::read_classifier(const mil::Operation& op, const Node& node) {
  const std::vector<Binding>& given = node.bindings("classes");
  const Texts* classes = given.size() == 1 ? std::get_if<Texts>(given.data()) : nullptr;
  require(classes && op.outputs_size() == 2, "needs a list of classes, and two outputs");
  const Expr scores = node["probabilities"];
  require(!surely_differ(product(scores.shape()), std::ssize(*classes)), "has {} for the scores {}",
          counted(classes->size(), "label"), scores.type());
  classifier_ = Classifier{op.outputs(0).name(), op.outputs(1).name(), *classes, node.declared().is_tensor()};
  define(op.outputs(1).name(), scores.get());
}

void BlockReader::write_state(const mil::Operation& op, const Node& node) {
  require(scopes_.size() == 1, "a state that is written inside a branch or a loop is not supported");
  require(may_equal(node["input"].type(), node["data"].type()), "cannot put {} into a state of {}", node["data"].type(),
          node["input"].type());
  scopes_.back()[op.inputs().at("input").arguments(0).name()] = node["data"].get();
}

void BlockReader::define_results(const mil::Operation& op, const Node& node, const Exprs& results) {
  require(results.size() == node.result_count(), "has {}, but declares {}", counted(results.size(), "output"),
          node.result_count());
  for (int i = 0; i < op.outputs_size(); ++i) {
    const Type& declared = node.declared(i);
    const Expr result = declared.is_tensor() ? cast_to(results[i], declared.dtype()) : results[i];
    require(declared.is_list() || may_equal(result.type(), declared), "gives {}, but is declared {}", result.type(),
            declared);
    define(op.outputs(i).name(), result.get());
  }
}

std::vector<Program::Output> BlockReader::outputs(const mil::Block& block) const {
  std::vector<Program::Output> outputs;
  for (const std::string& name : block.outputs()) {
    if (classifier_ && name == classifier_->label_name) continue;
    auto& [shown, result] = outputs.emplace_back(name, at("outputs", [&] { return &value(name); }));
    if (!classifier_ || name != classifier_->dictionary_name) continue;
    if (!contains(block.outputs(), result->name)) shown = result->name;
    builder_.program().ports.classifiers[shown] = *classifier_;
  }
  return outputs;
}

}  // namespace graphmill::from_coreml
