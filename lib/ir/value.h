#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "ir/type.h"
#include "tensor/constant.h"

namespace graphmill {

class Op;
class Value;

/// A place that reads a value: an operand of an op, or an output of a block. It is a link in the value's use list.
class Use {
 public:
  Use() = default;
  Use(const Use&) = delete;
  Use& operator=(const Use&) = delete;

  Value* get() const { return value_; }
  void set(Value* value);
  /// Null for a block's output.
  Op* user() const { return user_; }
  Use* next() const { return next_; }

 private:
  friend Op;
  Value* value_ = nullptr;
  Op* user_ = nullptr;
  Use* next_ = nullptr;
  Use** link_ = nullptr;  // the pointer that points here
};

/// The result of an op, an input of a block, or a constant. Constants belong to the program, so any op may read them.
class Value {
 public:
  explicit Value(Type type, Op* producer = nullptr) : producer_(producer), type_(std::move(type)) {}
  explicit Value(const Constant& constant);
  Value(const Value&) = delete;
  Value& operator=(const Value&) = delete;

  const Type& type() const { return type_; }
  DType dtype() const { return type_.dtype(); }
  const Shape& shape() const { return type_.shape(); }
  int64_t rank() const { return type_.rank(); }
  /// `elements` are those of a small integer tensor, where something is known of them.
  void set_type(Type type, std::optional<Shape> elements = std::nullopt);

  Op* producer() const { return producer_; }
  const Constant* constant() const { return constant_.get(); }
  /// The value of a constant with one element.
  std::optional<double> scalar() const;

  bool has_symbolic_elements() const { return elements_ != nullptr; }
  /// The elements of a short integer tensor: constant, symbolic or unknown. Throws NotKnown if their number is not.
  Shape elements() const;

  Use* first_use() const { return first_use_; }
  bool is_used() const { return first_use_ != nullptr; }
  bool has_one_use() const { return is_used() && first_use_->next() == nullptr; }
  /// The ops that read it, once for each use.
  std::vector<Op*> users() const;
  bool is_block_output() const;
  void replace_uses_with(Value& other);

  /// Its name in the source, kept only while it is that same value. May be empty.
  std::string name;
  /// For a constant: the name of the stored weight that it comes from.
  std::string weight_name;

 private:
  friend Use;
  Op* producer_ = nullptr;
  Use* first_use_ = nullptr;
  std::unique_ptr<const Constant> constant_;
  std::unique_ptr<const Shape> elements_;
  Type type_;
};

using Values = std::vector<Value*>;

Types types_of(const Values& values);

}  // namespace graphmill
