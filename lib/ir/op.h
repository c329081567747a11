#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "ir/attribute.h"
#include "ir/value.h"

namespace graphmill {

class Block;
class Program;
struct OpDef;

/// The node of the source that an op stands for, through all rewrites.
struct Origin {
  std::string name;
  std::string type;
};

/// An instance of an OpDef. A Builder makes it, and `Program::erase` removes it.
class Op {
 public:
  /// An absent operand is null.
  Op(const OpDef& def, const Values& operands, Attributes attributes, std::shared_ptr<const Origin> origin);
  ~Op();

  const OpDef& def() const { return *def_; }
  bool is(const OpDef& def) const { return def_ == &def; }
  const std::string& name() const;
  const Origin& origin() const { return *origin_; }
  const std::shared_ptr<const Origin>& shared_origin() const { return origin_; }
  /// What users know it by: the name of its source node, or else that of its first result. May be empty.
  const std::string& label() const;
  /// Where it is, for a message: `Conv "/stem/conv"`.
  std::string place() const;
  /// Its own, or those of an op in its blocks.
  bool has_effects() const;

  // Operands, by position or by name. Optional ones that are absent are null.
  Values operands() const;
  std::size_t operand_count() const { return operands_.size(); }
  Value* operand(std::size_t position) const { return operands_[position].get(); }
  Value* operand(std::string_view name) const;
  bool has(std::string_view name) const { return operand(name) != nullptr; }
  /// Those that fill the last parameter, which takes any number.
  Values variadic_operands() const;
  void set_operand(std::size_t position, Value* value) { operands_[position].set(value); }

  // Facts about an operand: the first, if none is named. They throw NotKnown.
  const Type& type(std::string_view operand = {}) const;
  DType dtype(std::string_view operand = {}) const { return type(operand).dtype(); }
  const Shape& shape(std::string_view operand = {}) const { return type(operand).shape(); }
  int64_t rank(std::string_view operand = {}) const { return type(operand).rank(); }
  const Constant& constant(std::string_view operand = {}) const;
  Tensor tensor(std::string_view operand = {}) const { return constant(operand).load(); }
  Shape elements(std::string_view operand = {}) const;
  /// Whether it is constant, or absent.
  bool is_constant(std::string_view operand) const;

  // Attributes: every one that the definition names is present. Numbers may come from a constant operand instead.
  const Attributes& attributes() const { return attributes_; }
  bool flag(std::string_view name) const { return attribute(name).get<bool>(); }
  const std::string& text(std::string_view name) const { return attribute(name).get<std::string>(); }
  const Attribute& attribute(std::string_view name) const;
  int64_t integer(std::string_view name) const;
  double real(std::string_view name) const;
  Ints ints(std::string_view name) const;
  Reals reals(std::string_view name) const;
  /// `axis` and `axes`, counted from the front of the first operand. Absent axes are all of them.
  int64_t axis() const { return normal_axis(integer("axis"), rank()); }
  Ints axes() const;

  Values results() const;
  std::size_t result_count() const { return results_.size(); }
  Value& result(std::size_t position = 0) const { return *results_[position]; }
  Value& add_result(Type type);
  /// Whether nothing depends on it.
  bool is_dead() const;

  const std::vector<std::unique_ptr<Block>>& blocks() const { return blocks_; }
  Block& block(std::size_t position) const { return *blocks_[position]; }
  Block& add_block();

  /// Null once it is erased.
  Block* parent() const { return parent_; }
  Op* next() const { return next_; }
  Op* previous() const { return previous_; }

  /// Whether an operand has changed since the result types were inferred.
  bool is_stale = false;

 private:
  friend Block;
  friend Program;
  const Value& present(std::string_view operand) const;

  // What a sweep reads of every op comes first, to share a cache line.
  const OpDef* def_;
  Op* next_ = nullptr;
  std::vector<std::unique_ptr<Block>> blocks_;
  Op* previous_ = nullptr;
  Block* parent_ = nullptr;
  std::vector<Use> operands_;
  std::vector<std::unique_ptr<Value>> results_;
  Attributes attributes_;
  std::shared_ptr<const Origin> origin_;
};

/// Ops in order of execution. They may read any value defined earlier, here or in an enclosing block.
class Block {
 public:
  /// Stays valid if ops other than its own are inserted or erased.
  struct Iterator {
    Op& operator*() const { return *op; }
    void operator++() { op = op->next(); }
    bool operator==(const Iterator&) const = default;
    Op* op;
  };

  explicit Block(Op* owner = nullptr) : owner_(owner) {}
  ~Block();
  Block(const Block&) = delete;
  Block& operator=(const Block&) = delete;

  Op* owner() const { return owner_; }

  Values inputs() const;
  Value& add_input(Type type);
  /// Drops the inputs that the predicate picks, which nothing may read.
  void remove_inputs(const std::function<bool(const Value&)>& picks);
  Values outputs() const;
  void set_outputs(const Values& values);

  Iterator begin() const { return {first_}; }
  static Iterator end() { return {nullptr}; }
  Op* first() const { return first_; }
  Op* last() const { return last_; }
  /// At the end, if `before` is null.
  Op& insert(std::unique_ptr<Op> op, Op* before);
  std::unique_ptr<Op> remove(Op& op);

  /// Visits each op, and then those of its blocks. `visit` may insert ops, but not erase its own.
  void walk(const std::function<void(Op&)>& visit) const;
  /// With nested blocks.
  std::size_t op_count() const;

 private:
  Op* owner_;
  std::vector<std::unique_ptr<Value>> inputs_;
  std::vector<Use> outputs_;
  Op* first_ = nullptr;
  Op* last_ = nullptr;
};

}  // namespace graphmill
