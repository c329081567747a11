#pragma once

#include <map>
#include <string>
#include <unordered_map>
#include <vector>

#include "frontends/coreml/literals.h"
#include "frontends/coreml/node.h"

namespace graphmill::mil {
class Block;
class Operation;
}  // namespace graphmill::mil

namespace graphmill::from_coreml {

/// Builds the ops of a function's block, and of the blocks inside it.
class BlockReader {
 public:
  BlockReader(Program& program, Literals& literals, coreml::Target target);

  void define(const std::string& name, Binding binding);
  /// For a state, what it holds now.
  Value& value(const std::string& name) const;
  void read_ops(const mil::Block& block);
  /// The outputs of the function. A classifier gives the tensor of its scores, in place of its dictionary.
  std::vector<Program::Output> outputs(const mil::Block& block) const;

 private:
  const Binding& find(const std::string& name) const;
  Binding literal(const mil::Value& value);
  Node::Parameters parameters(const mil::Operation& op);
  Exprs read_inner(const mil::Block& block, const Exprs& inputs);
  void read(const mil::Operation& op);
  void read_constant(const mil::Operation& op);
  void read_classifier(const mil::Operation& op, const Node& node);
  void write_state(const mil::Operation& op, const Node& node);
  void define_results(const mil::Operation& op, const Node& node, const Exprs& results);

  Builder builder_;
  Literals* literals_;
  coreml::Target target_;
  ImporterTable importers_ = builtin_importers();
  std::vector<std::unordered_map<std::string, Binding>> scopes_;
  std::optional<Classifier> classifier_;
};

}  // namespace graphmill::from_coreml
