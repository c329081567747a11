#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "ir/builder.h"

namespace onnx {
class AttributeProto;
class NodeProto;
}  // namespace onnx

namespace graphmill::from_onnx {

class Scope;

/// An ONNX node while it is imported. An error thrown meanwhile gets the node's place put before it.
class Node {
 public:
  /// What a subgraph declares. These are hints.
  struct Signature {
    Types inputs;
    Types outputs;
  };

  Node(Scope& scope, const onnx::NodeProto& proto, int64_t opset);

  Builder& builder() const;
  /// "Conv"
  const std::string& type() const;
  /// The version of its own domain that the model imports.
  int64_t opset() const { return opset_; }

  /// Refuses one that is absent.
  Expr input(std::size_t position) const;
  /// Empty if it is absent.
  Expr optional_input(std::size_t position) const { return position < inputs_.size() ? inputs_[position] : Expr(); }
  /// For what was an attribute in older opsets. Empty if both are absent.
  Expr input_or_attribute(std::size_t position, std::string_view name) const;
  /// Absent ones are empty.
  const Exprs& inputs() const { return inputs_; }
  /// Refuses any that is absent.
  Exprs inputs_from(std::size_t first) const;

  std::size_t output_count() const;
  bool has_output(std::size_t position) const;

  // Attributes. Each refuses one of another kind, and without a fallback one that is absent.
  bool has(std::string_view name) const { return find(name) != nullptr; }
  Attribute attribute(std::string_view name, const Attribute& fallback) const;
  bool flag(std::string_view name, bool fallback = false) const { return integer(name, fallback ? 1 : 0) != 0; }
  int64_t integer(std::string_view name, std::optional<int64_t> fallback = {}) const;
  double real(std::string_view name, std::optional<double> fallback = {}) const;
  std::string text(std::string_view name, std::optional<std::string> fallback = {}) const;
  DType dtype(std::string_view name, std::optional<DType> fallback = {}) const;
  Constant tensor(std::string_view name) const;
  Type value_type(std::string_view name) const;
  // These are empty if it is absent.
  Ints ints(std::string_view name) const { return attribute(name, Ints()).get<Ints>(); }
  Reals reals(std::string_view name) const { return attribute(name, Reals()).get<Reals>(); }
  Texts texts(std::string_view name) const { return attribute(name, Texts()).get<Texts>(); }
  /// All of them, for an op that takes them as they are.
  Attributes attributes() const;

  /// Builds the graph in an attribute on `inputs`, and gives its outputs.
  Exprs subgraph(std::string_view name, const Exprs& inputs) const;
  Signature signature(std::string_view name) const;

  /// Whether a condition holds, if that is known here.
  std::optional<bool> outcome(const Expr& condition) const;
  /// Warns the user of something about this node.
  void note(std::string_view text) const;
  /// The warnings so far. Those about a subgraph are void once it is built anew.
  Texts& notes() const;

  Exprs build(const OpDef& def, const Operands& operands, const Attributes& attributes = {}) const {
    return builder().build_all(def, operands, attributes);
  }

 private:
  friend Scope;
  /// With the attributes of the function that it is in filled in.
  onnx::NodeProto resolved() const;
  const onnx::AttributeProto* find(std::string_view name) const;
  const onnx::AttributeProto& get(std::string_view name) const;

  Scope* scope_;
  const onnx::NodeProto* proto_;
  int64_t opset_;
  Exprs inputs_;
};

/// Whether an axis has the size 1.
Expr is_single(const Expr& x, int64_t axis);

/// An attribute with an entry for each of `count` spatial axes.
Ints spatial(const Node& node, std::string_view name, int64_t count, int64_t fallback);

/// The `strides`, `dilations`, `pad` and `pad_type` of ops/window.h, from a node that slides a window.
Attributes window_attributes(const Node& node);

}  // namespace graphmill::from_onnx
