#include "tensor/constant_pool.h"

#include "support/error.h"

namespace graphmill {

std::string signature_of(const Constant& constant) {
  const Tensor sample = constant.read(constant.size() / 3, std::min<int64_t>((constant.size() + 1) / 2, 16));
  return fmt::format("{}{}", constant.dtype(), constant.shape())
      .append(reinterpret_cast<const char*>(sample.bytes().data()), sample.bytes().size());
}

}  // namespace graphmill
