#pragma once

#include "ir/model.h"

namespace graphmill {

/// Takes what `--range` says, as `NAME=LOW..HIGH`, into each function that has such an input.
void assume_ranges(Model& model, const Texts& words);

}  // namespace graphmill
