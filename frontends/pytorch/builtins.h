#pragma once

#include "frontends/pytorch/import.h"
#include "frontends/pytorch/schema.h"

namespace graphmill::from_pytorch {

/// Python's own operations on numbers, strings, lists and dictionaries, by their names in TorchScript without the
/// namespace: "add", "len", "append". Gives nothing if the call is not one of those, as when it adds tensors.
std::optional<IValue> call_builtin(Import& import, std::string_view name, const Arguments& arguments);

/// `container[index]`
IValue item_of(Heap& heap, const IValue& container, const IValue& index);

}  // namespace graphmill::from_pytorch
