#pragma once

#include "support/platform/signals.h"
#include "support/staged_output.h"

namespace graphmill {

/// While this lives, a signal that ends the process first stops its children, and removes what is staged for `output`.
class TidyOnSignal {
 public:
  explicit TidyOnSignal(const Path& output)
      : watch_([output = normal_output_path(output)] { StagedOutput::abandon(output); }) {}

 private:
  platform::StopSignalWatch watch_;
};

}  // namespace graphmill
