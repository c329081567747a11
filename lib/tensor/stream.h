#pragma once

#include <span>

#include "support/file.h"
#include "tensor/constant.h"

namespace graphmill {

class FileHasher;

struct Placement {
  Constant constant;
  std::uint64_t offset;
};

/// Writes each constant at its offset, a chunk at a time and on all cores. Narrow elements are packed.
void stream_constants(std::span<const Placement> placements, const OutputFile& file, FileHasher* hasher = nullptr);

/// The bytes that a constant has in a file.
std::string packed_bytes(const Constant& constant);
/// The way back. Refuses bytes that are too few or too many.
Tensor from_packed_bytes(std::string_view bytes, DType dtype, Ints shape);

}  // namespace graphmill
