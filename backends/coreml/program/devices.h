#pragma once

#include "pipeline/pass.h"

// Forms that are valid Core ML, but that devices are reported to compute wrongly or slowly.
namespace graphmill::to_coreml {

/// `--native-attention` and `--int32-ports`.
std::vector<Setting> device_flags();

/// Before `legalise`: spells attention out, expands compressed vectors and outputs, and heeds `--int32-ports`.
bool avoid_device_faults(Program& program, const Context& context);

/// After `legalise`: writes `linear` for a product with a weight, and a slice for a `gather` of one index.
bool prefer_device_forms(Program& program, const Context& context);

}  // namespace graphmill::to_coreml
