#pragma once

#include "frontends/pytorch/archive.h"
#include "frontends/pytorch/import.h"

namespace graphmill::from_pytorch {

/// Gives an object the state that was pickled for it.
using SetState = std::function<void(Cell& object, const IValue& state)>;

/// Reads `NAME.pkl` as data, with its tensors' storages from the folder `NAME`. Nothing that it names is called: we
/// build the few things that PyTorch pickles ourselves, and anything else becomes an object that only knows its class.
/// With `skips_elements`, tensors have their types and hold zeros.
IValue unpickle(Import& import, const Archive& archive, const std::string& name, const SetState& set_state = {},
                bool skips_elements = false);

}  // namespace graphmill::from_pytorch
