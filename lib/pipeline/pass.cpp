#include "pipeline/pass.h"

namespace graphmill {

Pass rewrite(std::string name, std::string description, std::vector<Rewrite> rewrites) {
  return {std::move(name),
          std::move(description),
          {},
          [rewrites = std::move(rewrites)](Program& program, const Settings&, const Context&) {
            return apply_everywhere(program, rewrites);
          }};
}

}  // namespace graphmill
