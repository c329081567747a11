#include "ir/model.h"

namespace graphmill {

std::size_t ModelView::op_count() const {
  std::size_t count = 0;
  for (const Program& function : *this) count += function.body().op_count();
  return count;
}

}  // namespace graphmill
