#pragma once

#include <string>
#include <vector>

#include "convert/written.h"
#include "pipeline/calibration.h"
#include "pipeline/pass_pipeline.h"
#include "support/file.h"
#include "verify/findings.h"

namespace graphmill {

/// What a conversion did.
struct Report {
  void describe(const Written& result);

  Path model;
  Path output;
  std::vector<Path> sources;  // the files and folders that it read
  std::vector<Path> written;  // the output and its side files
  std::string from;
  std::string to;
  std::vector<Port> inputs;  // of the default function, as written
  std::vector<Port> outputs;
  std::size_t ops_before = 0;
  std::size_t ops_after = 0;
  std::uint64_t weight_bytes_before = 0;
  std::uint64_t weight_bytes_after = 0;
  std::uint64_t output_bytes = 0;
  double seconds = 0;
  std::vector<PassRecord> passes;
  std::optional<Verification> verification;
  Texts notes;
  Texts warnings;
  std::vector<FunctionPorts> functions;
  std::string error;                  // if it failed
  std::vector<WeightChoice> choices;  // of --max-size
  std::vector<Path> chunks;           // of --chunk-size, in the order in which they run
};

}  // namespace graphmill
