#pragma once

#include <functional>

#include "ir/op_def.h"

namespace graphmill::from_pytorch {

/// A function of tensors, or an op. An op is known by its address, so it must not be copied as a callable would be.
template <class... Operands>
struct Formula : std::function<Expr(const Operands&...)> {
  Formula(const OpDef& def) : Formula(std::cref(def)) {}
  template <std::invocable<const Operands&...> Function>
  Formula(Function function) : std::function<Expr(const Operands&...)>(std::move(function)) {}
};

using Unary = Formula<Expr>;
using Binary = Formula<Expr, Expr>;

}  // namespace graphmill::from_pytorch
