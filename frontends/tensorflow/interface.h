#pragma once

#include "convert/frontend.h"
#include "frontends/tensorflow/graph.h"

// What goes into a graph and what comes out, from the file and from the flags.
namespace graphmill::from_tensorflow {

struct Interface {
  struct Input {
    std::string name;
    int64_t vertex;
    Type type;
  };
  struct Output {
    std::string name;
    Edge edge;
  };

  std::vector<Input> inputs;
  std::vector<Output> outputs;
};

/// `signature` is that of a SavedModel, or null. Cuts `graph` off before each node that is an input.
Interface interface_of(Graph& graph, const tf::GraphDef& message, const tf::SignatureDef* signature,
                       const InputShapes& shapes, const Texts& wanted_outputs);

}  // namespace graphmill::from_tensorflow
