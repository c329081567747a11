#pragma once

#include "ir/model.h"
#include "support/file.h"

// A model that is cut into several, which an app runs in order. Each has all the functions, and takes by name what the
// ones before it gave.
namespace graphmill {

/// The fewest chunks whose files fit `most_bytes` each, cut where the least data passes from one to the next. A state
/// lies in one chunk, and a weight in each that reads it. A model that fits is its own only chunk.
std::vector<Model> cut_into_chunks(const Model& model, int64_t most_bytes);

/// The first chunk is the output itself, and the second of Model.mlpackage is Model_2.mlpackage.
Path chunk_path(const Path& first, std::size_t index);
/// How many there are if this is the first, and else 1.
std::size_t chunk_count(const Model& first);

/// The whole model again. Its ports are put in the `order` of these names.
Model link_chunks(const std::vector<Model>& chunks, const Texts& order);

}  // namespace graphmill
