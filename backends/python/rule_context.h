#pragma once

#include "backends/python/emitter.h"

namespace graphmill::python {

/// What a Rule is given: `op["x"]` is an operand as a tensor, `op->axis()` asks the op, and `op("{x}.relu()")` expands
/// a pattern, in which
///
///   {x}       is an operand as a tensor (None if it is absent, and int64 if it holds indices), else an attribute,
///             else a word of the framework;
///   {?x}      is an operand as a number if it is known to be one, else as a tensor. One of them stays a tensor;
///   {#k}      is an operand as a number;
///   {*shape}  is an operand's numbers, or the tensors of an operand that takes many, with commas between;
///   {new}     is the arguments that give a new tensor the result's type and device;
///   {}        is the next of `pieces`.
class RuleContext {
 public:
  RuleContext(Emitter& emitter, const Op& op) : emitter_(&emitter), op_(&op) {}

  const Op& operator*() const { return *op_; }
  const Op* operator->() const { return op_; }
  Emitter& emitter() const { return *emitter_; }

  Code operator[](std::string_view operand) const;
  Code operator()(std::string_view pattern, const Codes& pieces = {}) const;
  /// A word of the framework that is a pattern.
  Code use(std::string_view word, const Codes& pieces = {}) const;

  Code number(std::string_view operand) const { return emitter_->number(*op_->operand(operand)); }
  Codes numbers(std::string_view operand) const { return emitter_->numbers(*op_->operand(operand)); }
  /// Whether `{?operand}` could be a number.
  bool is_number(std::string_view operand) const;
  /// The size of the first operand along an axis.
  Code size(int64_t axis) const;
  Code cast(const Code& tensor, DType dtype) const;

  Slot slot(std::string_view operand, const std::string& name) const { return {op_->operand(operand), name, name}; }
  /// The layer `type(arguments)` with these weights, or nothing if the op must be written as a function.
  Code layer(std::string_view type, Codes arguments, const std::vector<Slot>& slots) const;

 private:
  Code unpacked(std::string_view operand) const;

  Emitter* emitter_;
  const Op* op_;
};

}  // namespace graphmill::python
