#pragma once

#include "frontends/tensorflow/graph.h"

namespace graphmill::from_tensorflow {

/// TensorFlow 1 has no nested graphs: it routes values through Switch, Merge, Enter, Exit and NextIteration nodes. This
/// gives each of its loops and conditionals that `roots` need a vertex, and makes those nodes pass their input on.
/// Refuses any other cycle, so that the graph can then be built in order.
void structure_control_flow(Graph& graph, const Ints& roots);

}  // namespace graphmill::from_tensorflow
