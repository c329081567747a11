#pragma once

#include "frontends/pytorch/script/sources.h"
#include "frontends/pytorch/table.h"

namespace graphmill::from_pytorch {

/// The Python values that a call leaves in attributes which it had read, by the attributes' paths.
using Leftovers = std::map<std::string, IValue>;

/// Imports the `forward` of a TorchScript archive, as it runs after a call that has left `leftovers`. Adds its own.
void import_script(Import& import, AtenTable& table, const Archive& archive, Sources& sources, Leftovers& leftovers);

}  // namespace graphmill::from_pytorch
