#pragma once

#include <string_view>

#include "ops/window.h"

// The forms of ops that Core ML has in both of its formats.
namespace graphmill::to_coreml {

bool all_are(const Ints& values, int64_t value);

/// An empty constant may start a loop variable that grows, or be what one branch gives.
bool is_placeholder(const Value* value);

/// The decompositions of the divisions work on magnitudes, so those count too.
bool has_non_negative_operands(const Op& op);

/// Core ML's ops along an axis need data and indices to agree on all the others. A scatter's type rule must see that
/// they do, and a model has no names for flexible sizes.
bool other_axes_agree(const Op& op);

/// Of a `conv_transpose`. Devices disagree about the others.
bool is_cropped_evenly(const Op& op);

/// A pool as Core ML has it. Rounding up serves only where sizes are not fixed; elsewhere the overhang is more padding.
struct Pool {
  ops::Window window;
  bool rounds_up;
  bool excludes_padding;  // from an average
};

/// Objects if Core ML has no such pool.
Pool pool_of(const Op& op);

/// Whether a nearest `resize`, at a whole scale, simply repeats each pixel.
bool repeats_pixels(const Op& op);

/// An ML Program's name for the places at which a linear `resize` samples. Objects if Core ML has no such places.
std::string_view sampling_mode(const Op& op);

}  // namespace graphmill::to_coreml
