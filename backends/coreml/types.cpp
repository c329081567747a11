#include "backends/coreml/types.h"

#include "lower/objection.h"

namespace graphmill::to_coreml {

DType stored_type(DType dtype) {
  if (dtype == DType::Bool || dtype == DType::Float16) return dtype;
  return is_float(dtype) ? DType::Float32 : DType::Int32;
}

void check_type(const Type& type) {
  const int64_t most = highest_rank - (type.is_list() ? 1 : 0);
  object_unless(type.rank() <= most, "Core ML has no rank above {}, as in {}", most, type);
  object_unless(!type.is_list() || type.rank() > 0, "Core ML has no lists of scalars");
  for (const Dim& size : type.shape()) {
    object_unless(size != 0, "Core ML has no empty tensors, such as {}", type);
    object_unless(!surely_at_most(largest_dim + 1, size), "{} is too large for Core ML", type);
  }
}

}  // namespace graphmill::to_coreml
