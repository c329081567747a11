#pragma once

#include <functional>
#include <optional>

#include "backends/coreml/neuralnetwork/encoding.h"
#include "ir/value.h"

// Weights as a layer holds them, in the format's `WeightParams`. None of these reads an element.
namespace graphmill::to_coreml {

/// As float32, until `with_half_weights` says otherwise. Integers of up to 8 bits are stored as codes.
Fields plain_weights(const Constant& values);

/// A constant, or a compressed one that stays so, with its axes in the order `perm`. Scales may vary along
/// `channel_axis` of the result. Nothing for another value, or for a compression that the layer cannot hold.
std::optional<Fields> weights_of(const Value& value, std::optional<int64_t> channel_axis, const Ints& perm = {});

/// The parameters of a layer with its float weights in float16, if `fits` holds of all: a layer cannot mix the two.
Fields with_half_weights(const Fields& parameters, const std::function<bool(const Constant&)>& fits);

}  // namespace graphmill::to_coreml
