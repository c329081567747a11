#pragma once

#include <vector>

#include "formats/tensors/named_tensor.h"
#include "support/file.h"

namespace graphmill {

/// The arrays of `numpy.savez` or `numpy.savez_compressed`, in the order of the file. That of `numpy.save` has no name.
std::vector<NamedTensor> read_npz(const Path& path);

/// An element type that numpy lacks widens to float32, int8 or uint8, which keeps every value.
void write_npz(const Path& path, const std::vector<NamedTensor>& tensors);

}  // namespace graphmill
