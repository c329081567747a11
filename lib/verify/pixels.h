#pragma once

#include "ir/program.h"

// Between the pixels that an image input takes, and the normalised values that its source took.
namespace graphmill {

/// As float64[1, channels, height, width].
Tensor pixels_of(const Tensor& normalised, const Image& image);

/// Refuses values that no picture has, which show that the data and the image flags disagree.
void check_pixels(const Tensor& pixels);

/// The middle of a picture from `read_picture`, scaled as Vision does by default, in the `type` of the source's input.
/// `sizes` is the shape of the image input.
Tensor normalised_picture(const Tensor& picture, const Image& image, const Shape& sizes, const Type& type);

}  // namespace graphmill
