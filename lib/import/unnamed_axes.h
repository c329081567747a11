#pragma once

#include "import/input_shapes.h"
#include "ir/builder.h"

namespace graphmill {

/// Adds all inputs of a format that does not name its axes, and names the unknown sizes in `types` for `--dim`. Open
/// first axes are one `batch`, unless `--input` parts them. The others are `length`, `depth`, `height`, `width` and
/// `channels`, after the input's name where several inputs have one: `mask_length`.
Exprs add_inputs_with_unnamed_axes(Builder& builder, InputShapes& shapes, const Texts& names, const Types& types);

}  // namespace graphmill
