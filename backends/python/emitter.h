#pragma once

#include "backends/python/function.h"
#include "backends/python/weights.h"
#include "support/hash_map.h"

namespace graphmill::python {

/// The parameters of `forward`, and what it returns. A state is neither, but a buffer of the model.
Values parameters_of(const Program& program);
std::vector<Program::Output> results_of(const Program& program);

/// Turns ops into the statements of one function. A value is a tensor there, or Python numbers where it follows from
/// shapes and loop counters. Both forms are written, and the one that nothing reads is dropped later.
class Emitter {
 public:
  /// For trying out a rule.
  explicit Emitter(const Framework& framework) : weights(framework, {}), framework_(&framework) {}
  Emitter(const Framework& framework, const Program& program);

  const Framework& framework() const { return *framework_; }

  // A value, in the form that the reader needs.
  Code tensor(const Value& value);
  /// Its elements, if they are at hand without reading a tensor.
  std::optional<Codes> known_numbers(const Value& value);
  /// Throws NotKnown unless their count is fixed.
  Codes numbers(const Value& value);
  Code number(const Value& value);
  /// The size of a tensor along an axis. Later formulas may use it.
  Code read_size(const Value& tensor, int64_t axis);
  /// For `if` and `while`.
  Code condition(const Value& value);

  /// A type, which follows the weights' if it is theirs.
  Code dtype(DType dtype) const;
  /// The arguments that give a new tensor its type and its device.
  Code placement(DType dtype) const;

  // Writing statements.
  void write(const Block& block);
  void add(Statement statement);
  /// Adds `header`, and what `write_body` adds as its body.
  void nest(Statement header, const std::function<void()>& write_body);
  int declare(Variable variable);
  Code let(Code code, Variable variable);
  /// The variable that holds a value.
  int variable_of(const Value& value);
  void set_variable(const Value& value, int id) { variable_ids_[&value] = id; }
  void set_numbers(const Value& value, Codes numbers);
  /// Assigns an expression to the results of an op.
  void assign(const Op& op, Code code);

  Function function;
  Variables variables;
  Weights weights;
  /// The names that `load(functions=...)` must supply, and those that only a backward pass needs.
  std::set<std::string> custom_ops;
  std::set<std::string> hooks;
  bool writes_summaries = false;

 private:
  void write(const Op& op);
  void declare_inputs(const Program& program);
  void declare_placement(const Program& program);
  void describe_results(const Op& op, const Code& code);
  Code tensor_literal(const Codes& elements, const Value& value) const;

  // Python's own arithmetic, in numbers.cpp.
  std::optional<Codes> compute_numbers(const Op& op);

  std::optional<Code> spell(const Dim& size) const;
  std::optional<Code> spell(const Dim::Atom& atom) const;

  const Framework* framework_;
  Statements* statements_ = &function.body;
  const Op* op_ = nullptr;
  HashMap<const Value*, int> variable_ids_;
  HashMap<const Value*, Codes> numbers_;
  std::map<std::string, Code> states_;  // the buffers, by the outputs that are written to them
  HashMap<std::string, Code> sizes_;
  std::vector<std::string> size_order_;  // so that a block's sizes can be forgotten at its end
  std::optional<DType> float_type_;
  Code float_type_code_;
  Code device_;
};

}  // namespace graphmill::python
