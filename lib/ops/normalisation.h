#pragma once

#include "ir/op_def.h"

// Normalisation layers. Each has `epsilon`, and ends with the optional operands `gamma` and `beta`.
namespace graphmill::ops {

/// (x, mean, variance, gamma?, beta?): vectors along axis 1. `momentum` matters only to training.
extern const OpDef batch_norm;
/// (x, gamma?, beta?): vectors along axis 1. `group_norm` has `groups`, and `channel_norm` normalises over that axis
/// alone.
extern const OpDef instance_norm, group_norm, channel_norm;
/// (x, gamma?, beta?) over `axis` and all later axes, whose shape `gamma` and `beta` have.
extern const OpDef layer_norm, rms_norm;
/// (x) with `size`, `alpha`, `beta` and `k`, across channels.
extern const OpDef local_response_norm;

void add_normalisation_ops(OpTable& table);

}  // namespace graphmill::ops
