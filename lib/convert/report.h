#pragma once

#include <string>
#include <vector>

#include "pipeline/pass_pipeline.h"
#include "support/file.h"
#include "verify/findings.h"

namespace graphmill {

/// An input or an output.
struct Port {
  std::string name;
  Type type;
};

std::vector<Port> input_ports(const Program& program);
std::vector<Port> output_ports(const Program& program);

/// What a conversion did.
struct Report {
  Path model;
  Path output;
  std::vector<Path> sources;  // the files and folders that it read
  std::vector<Path> written;  // the output and its side files
  std::string from;
  std::string to;
  std::vector<Port> inputs;  // as written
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
};

/// The bytes that a program's constants take in a file.
std::uint64_t weight_bytes(const Program& program);

}  // namespace graphmill
