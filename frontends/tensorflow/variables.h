#pragma once

#include "frontends/tensorflow/checkpoint.h"
#include "frontends/tensorflow/graph.h"

namespace graphmill::from_tensorflow {

/// The values of a SavedModel's variables. A variable's name is not its key in the checkpoint, so the two are paired by
/// reading what the model's restore op would do.
class Variables {
 public:
  Variables(const tf::MetaGraphDef& model, const Graph& graph, Checkpoint checkpoint);

  /// `name` is that of the variable's node.
  Constant value_of(std::string_view name);

 private:
  struct Place {
    std::string key;
    std::string slice;
  };

  /// `variable` gives the name of the node that an edge of `graph` stands for.
  void bind(const Graph& graph, const std::vector<bool>& runs, const std::function<std::string_view(Edge)>& variable);

  Checkpoint checkpoint_;
  HashMap<std::string_view, Place> places_;
};

}  // namespace graphmill::from_tensorflow
