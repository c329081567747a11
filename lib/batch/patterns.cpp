#include "batch/patterns.h"

#include "support/staged_output.h"

namespace graphmill::batch {

std::string filled_in(std::string_view pattern, const Path& model, const Backend& backend) {
  const Path whole = normal_output_path(model);
  try {
    return fmt::format(fmt::runtime(pattern), fmt::arg("name", whole.stem().string()),
                       fmt::arg("folder", whole.parent_path().filename().string()), fmt::arg("to", backend.name),
                       fmt::arg("ext", backend.extension));
  } catch (const fmt::format_error&) {
    fail("{} may have only {{name}}, {{folder}}, {{to}} and {{ext}} in braces", quote(pattern));
  }
}

}  // namespace graphmill::batch
