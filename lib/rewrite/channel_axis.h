#pragma once

#include <optional>

#include "ir/value.h"

namespace graphmill {

/// The axis of `input` that the first convolution or pool after it takes for the channels, if that can be traced.
std::optional<int64_t> channel_axis(const Value& input);

/// Whether `input` has its channels last: by `channel_axis`, or else by having the sizes of such an image.
bool has_channels_last(const Value& input);

}  // namespace graphmill
