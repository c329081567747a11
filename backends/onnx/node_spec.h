#pragma once

#include <memory>
#include <string>
#include <variant>

#include "ir/op_def.h"

namespace graphmill::to_onnx {

struct NodeSpec;

/// What a node reads: a value, a literal, the result of another node, or nothing.
class Input {
 public:
  using Content = std::variant<const Value*, Constant, std::shared_ptr<const NodeSpec>>;

  Input() = default;
  Input(const Value* value) : content_(value) {}
  Input(const Constant& literal) : content_(literal) {}
  Input(const Tensor& literal) : content_(Constant(literal)) {}
  Input(NodeSpec node);

  const Content& content() const { return content_; }
  bool is_absent() const { return content_.index() == 0 && !std::get<0>(content_); }
  Type type() const;

  // These change a constant, add a node for anything else, and leave alone what is absent or already so.
  Input as(DType dtype) const;
  Input shaped(const Ints& shape) const;

 private:
  const Constant* constant() const;

  Content content_;
};

using Inputs = std::vector<Input>;

/// The ONNX node that an op is written as.
struct NodeSpec {
  std::string type;
  Inputs inputs;
  Attributes attributes;
  Texts graphs;  // the attributes that hold the op's blocks
  std::string domain;
  std::optional<DType> dtype;  // of a node inside another, if it is not that of its first input
  int64_t since = 1;           // the opset that gave the node this meaning, where its schema does not show that

  /// Leaves out an attribute that has its default, since an older opset may lack it.
  NodeSpec& with(std::string name, const Attribute& value, const Attribute& fallback);
  NodeSpec& from_opset(int64_t opset, bool applies = true);
};

/// ONNX's number for an element type. Objects to one that it lacks.
int element_type(DType dtype);

}  // namespace graphmill::to_onnx
