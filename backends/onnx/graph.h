#pragma once

#include <onnx/onnx_pb.h>

#include <set>
#include <string>
#include <vector>

#include "backends/onnx/target.h"
#include "ir/program.h"

namespace graphmill::to_onnx {

struct Initialiser {
  std::string name;
  Constant constant;
};

/// What a graph needs from the model around it.
struct Needs {
  std::vector<Initialiser> initialisers;
  std::set<std::string> domains;
};

/// Fills in all of `graph` but its initialisers.
Needs write_graph(const Program& program, const Target& target, onnx::GraphProto& graph);

}  // namespace graphmill::to_onnx
