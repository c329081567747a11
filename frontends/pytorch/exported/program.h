#pragma once

#include "formats/json/node.h"
#include "frontends/pytorch/archive.h"
#include "frontends/pytorch/table.h"

namespace graphmill::from_pytorch {

/// The program of a .pt2, in any of its layouts, if the archive has one.
std::optional<JsonNode> exported_program_in(const Archive& archive);

void import_exported(Import& import, AtenTable& table, const Archive& archive, const JsonNode& program);

}  // namespace graphmill::from_pytorch
