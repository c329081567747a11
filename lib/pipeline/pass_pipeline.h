#pragma once

#include <functional>
#include <string>
#include <vector>

#include "pipeline/pass.h"

namespace graphmill {

struct PassRecord {
  std::string stage;
  std::string pass;
  bool changed;
  double seconds;
  std::size_t ops_before;
  std::size_t ops_after;
  std::string group;     // "legalise" for each of the passes that make it up
  std::string function;  // that it ran on
};

/// Passes in order, each with its options.
struct PassPipeline {
  struct Step {
    Pass pass;
    Settings options;
    std::string group;
  };
  /// Sees the program after each pass. Checks, dumps and statistics hang here, and no pass knows of them.
  using Observer = std::function<void(const PassRecord&, const Program&)>;

  void run(Program& program, const Context& context, const Observer& observe = {}) const;

  std::string name;
  std::vector<Step> steps;
};

}  // namespace graphmill
