#pragma once

#include <vector>

#include "pipeline/settings.h"

namespace graphmill::passes {

/// The flags that `add_fp16_cast` acts on.
inline std::vector<Setting> precision_flags() {
  return {
      {"precision",
       "",
       "The type that floats are computed in; for neuralnetwork, that of the weights. By default float16 for program, "
       "else as in the source",
       {"float16", "float32"},
       {{"fp16", "float16"}, {"fp32", "float32"}}},
      {"calibrate",
       Texts(),
       "Typical inputs, as for --data. They show which ops float16 cannot hold, and guide compression",
       {},
       {},
       true},
      {"keep-parameters", false,
       "Fold and merge no named weight, so that each can be trained. The default for pytorch and paddle"},
      {"scan-weights", false, "Check the weights against float16's range first, and not while they are written"},
  };
}

}  // namespace graphmill::passes
