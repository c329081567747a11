#pragma once

#include <functional>
#include <string>

#include "eval/interpreter.h"
#include "support/file.h"
#include "support/log.h"

namespace graphmill {

/// What to show of a run.
struct Watch {
  Path logdir;        // for the summaries' event file
  std::string trace;  // a regular expression for the whole name of each value to describe
  std::function<void(const std::string& line)> show;
};

/// Runs a program and carries out its debug ops.
Tensors run_watched(const Program& program, const Tensors& inputs, const Watch& watch, const Log& log);

}  // namespace graphmill
