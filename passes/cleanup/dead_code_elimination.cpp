#include "pipeline/pass.h"

namespace graphmill::passes {

Pass dead_code_elimination() {
  return {"dead_code_elimination",
          "Removes the ops on which no output and no effect depends.",
          {},
          [](Program& program, const Settings&, const Context&) { return remove_dead_code(program); }};
}

}  // namespace graphmill::passes
