#pragma once

#include <optional>
#include <span>
#include <stdexcept>

#include "frontends/pytorch/values/heap.h"

// The signatures of PyTorch's ops. Archives hold none, and leave out the arguments that are at their defaults.
namespace graphmill::from_pytorch {

struct Argument {
  std::string name;  // empty if it is given by position
  IValue value;
};
using Arguments = std::vector<Argument>;

/// Importers take arguments and their items with `at`, and leave it to this to refuse a call that lacks one.
decltype(auto) with_too_few_refused(const auto& import_call) {
  try {
    return import_call();
  } catch (const std::out_of_range&) {
    fail("has too few arguments, or too few items in one");
  }
}

struct Parameter {
  std::string_view type;  // "Tensor", "int[2]", "ScalarType?"
  std::string_view name;
  std::string_view fallback;  // as Python spells it; empty if there is none
  bool is_keyword = false;

  IValue default_value(Heap& heap) const;
};

/// One overload of an op.
struct Schema {
  /// From "aten::add.Tensor(Tensor self, Tensor other, *, Scalar alpha=1)".
  explicit Schema(std::string_view text);

  /// The value for each parameter that is given one. Nothing if the names or the number of arguments do not fit.
  std::optional<std::vector<const IValue*>> bind(const Arguments& arguments) const;

  std::string_view name;      // "aten::add"
  std::string_view overload;  // "Tensor"
  std::vector<Parameter> parameters;
};

/// Those of an op that we import, in the order in which TorchScript tries them.
std::vector<Schema> schemas_of(std::string_view op);

/// The overload that TorchScript would choose for these arguments, or null.
const Schema* match_overload(std::span<const Schema> overloads, const Arguments& arguments);

}  // namespace graphmill::from_pytorch
