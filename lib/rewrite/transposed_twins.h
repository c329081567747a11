#pragma once

#include "ir/program.h"

namespace graphmill {

/// Two matrices of which one is the transpose of the other, as a language model's embeddings and its last layer often
/// are.
struct TransposedTwins {
  Value* tall;
  Value* wide;
};

/// Only matrices that agree in their sizes and in a few elements are compared.
std::vector<TransposedTwins> transposed_twins(const Values& constants);

/// Makes each wide twin a view of the tall one, so that no copy of the program has to compare them again.
void derive_transposed_twins(Program& program);

}  // namespace graphmill
