#pragma once

#include <string>

#include "tensor/tensor.h"

namespace graphmill {

struct NamedTensor {
  std::string name;
  Tensor tensor;
};

}  // namespace graphmill
