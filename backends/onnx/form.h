#pragma once

#include <functional>
#include <memory>
#include <string>
#include <unordered_map>
#include <variant>

#include "ir/op_def.h"

namespace graphmill::to_onnx {

struct Form;

/// What a node reads: a value, a literal, the result of another node, or nothing.
class Input {
 public:
  using Content = std::variant<const Value*, Constant, std::shared_ptr<const Form>>;

  Input() = default;
  Input(const Value* value) : content_(value) {}
  Input(const Constant& literal) : content_(literal) {}
  Input(const Tensor& literal) : content_(Constant(literal)) {}
  Input(Form node);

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
struct Form {
  std::string type;
  Inputs inputs;
  Attributes attributes;
  Texts graphs;  // the attributes that hold the op's blocks
  std::string domain;
  std::optional<DType> dtype;  // of a node inside another, if it is not that of its first input
  int64_t since = 1;           // the opset that gave the node this meaning, where its schema does not show that

  /// Leaves out an attribute that has its default, since an older opset may lack it.
  Form& with(std::string name, const Attribute& value, const Attribute& fallback);
  Form& from_opset(int64_t opset, bool applies = true);
};

/// Throws an Error, which says why, where no node will do.
using Exporter = std::function<Form(const Op&, int64_t opset)>;

class Table {
 public:
  void add(const OpDef& def, Exporter exporter) { exporters_[&def] = std::move(exporter); }
  /// For an op whose operands and attributes are the node's, under the same names.
  void direct(const OpDef& def, const std::string& type);

  const Exporter* find(const OpDef& def) const;

 private:
  std::unordered_map<const OpDef*, Exporter> exporters_;
};

Inputs inputs_of(const Op& op);
/// An operand as int64.
inline Input longs(const Op& op, std::string_view operand) { return Input(op.operand(operand)).as(DType::Int64); }
/// An operand with one element, as a scalar.
inline Input scalar(const Op& op, std::string_view operand) { return Input(op.operand(operand)).shaped({}); }

// One for each file in forms/.
void add_elementwise_forms(Table& table);
void add_structure_forms(Table& table);
void add_layer_forms(Table& table);
void add_special_forms(Table& table);

}  // namespace graphmill::to_onnx
