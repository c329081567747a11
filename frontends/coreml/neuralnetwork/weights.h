#pragma once

#include "frontends/coreml/neuralnetwork/message.h"
#include "ir/builder.h"

// The format's `WeightParams`. Scales may vary along `channel_axis`, and a first size of -1 takes all the values.
namespace graphmill::from_coreml {

/// As float32, which is worked out as it is read.
Expr float_weights(Builder& builder, const Message& weights, Ints shape, int64_t channel_axis = 0);

/// The same, but a large weight stays compressed if it has a table, or if its biases amount to whole zero points.
Expr stored_weights(Builder& builder, const Message& weights, const Ints& shape, int64_t channel_axis = 0);

}  // namespace graphmill::from_coreml
