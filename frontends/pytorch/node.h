#pragma once

#include "frontends/pytorch/import.h"
#include "frontends/pytorch/schema.h"
#include "ops/algebra.h"

namespace graphmill::from_pytorch {

/// A call of an ATen op while it is imported. Its arguments go by their names in PyTorch's signatures, and "self" is
/// always the first. One that the overload lacks is None, so a single importer serves all overloads of an op.
class Node {
 public:
  using Name = std::string_view;
  using Names = std::initializer_list<Name>;

  Node(Import& import, const Schema& schema, const std::vector<const IValue*>& given);

  Import& import() const { return *import_; }
  Builder& builder() const { return import_->builder; }
  Heap& heap() const { return import_->heap; }
  const Schema& schema() const { return *schema_; }

  const IValue& operator[](Name name);
  bool has(Name name) { return !(*this)[name].is_none(); }
  /// The first of these that the overload has, or else the last.
  Name either(Names names) const;
  /// For arguments that make no difference to the result.
  void ignore(Names names);
  /// Refuses an argument that is not at its default, if the importer has not looked at it.
  void check_all_read() const;

  /// A tensor, or a number as a scalar. It is empty for None.
  Expr tensor(Name name) { return expr((*this)[name]); }
  Expr tensor(Name name, DType dtype) { return has(name) ? cast_to(tensor(name), dtype) : Expr(); }
  Expr self() { return tensor("self"); }
  Exprs tensors(Name name);
  Expr expr(const IValue& value) const;
  /// The type that PyTorch promotes these tensors and numbers to.
  DType common_type(Names names);
  Exprs promoted(Names names);

  // These need constants. A tensor with one element will do for a number.
  int64_t integer(Name name) { return number((*this)[name]).integer(); }
  int64_t integer(Name name, int64_t fallback) { return has(name) ? integer(name) : fallback; }
  double real(Name name) { return number((*this)[name]).real(); }
  double real(Name name, double fallback) { return has(name) ? real(name) : fallback; }
  bool flag(Name name) { return has(name) && real(name) != 0; }
  std::string text(Name name) { return has(name) ? (*this)[name].text() : ""; }
  /// Empty for None. A lone int is a list of one.
  Ints ints(Name name);
  /// `count` of them, where one stands for all.
  Ints ints(Name name, int64_t count);
  Reals reals(Name name);
  DType dtype(DType fallback) { return has("dtype") ? dtype_numbered(integer("dtype")) : fallback; }
  /// Of "self", counted from the front. A scalar is taken to have one.
  int64_t axis(Name name = "dim");

  // These take sizes that are settled at run time too. A Dim is unknown if the data decides it.
  Dim size(Name name) { return size_of((*this)[name]); }
  Shape shape(Name name);
  /// An int64 vector.
  Expr sizes(Name name);

  IValue result(const Expr& value) const;
  /// A size as a Python int.
  IValue size_along(TensorImpl& tensor, int64_t axis) const;

 private:
  IValue number(const IValue& value) const;
  Dim size_of(const IValue& value) const;
  IValues list(Name name);

  Import* import_;
  const Schema* schema_;
  IValues values_;
  std::vector<bool> is_unread_;
};

inline TensorImpl& self_of(Node& node) { return node["self"].tensor(); }

/// The type of an op's result on tensors and numbers.
DType result_type(const IValues& operands);
/// Integers and bools become float32, as they do for `sqrt` or `/`.
Expr floating(const Expr& x);
/// `x`, broadcast against `other`.
Expr broadcast_with(const Expr& x, const Expr& other);
Exprs broadcast_together(Exprs operands);
Expr full_like(const Expr& x, double value, DType dtype);
/// `x` in the shape of the int64 vector `sizes`, where one may be -1.
Expr reshaped_to(const Expr& x, const Expr& sizes);
/// With the axes from `first` to `last` as one.
Expr flattened(const Expr& x, int64_t first = 0, int64_t last = -1);

}  // namespace graphmill::from_pytorch
