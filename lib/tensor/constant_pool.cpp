#include "tensor/constant_pool.h"

#include "support/error.h"

namespace graphmill {

std::string signature_of(const Constant& constant) {
  return fmt::format("{}{}{}", constant.dtype(), constant.shape(), constant.sample());
}

}  // namespace graphmill
