#pragma once

#include "passes/compress/encoding.h"

// How compressed weights take the places of plain ones.
namespace graphmill::compression {

struct Assignment {
  Weight weight;
  Encoding encoding;
};

/// Compresses the weights, and says what that saved. Their rounding is compensated if the conversion is calibrated.
/// `subject` tells these encodings from any others of the same program.
bool store(Program& program, const Context& context, const std::string& pass, const std::string& subject,
           const std::vector<Assignment>& assignments);

/// A pass that gives every weight the first encoding that the backend can write. `make` checks the options, and gives
/// the compressor that they describe.
Pass compression_pass(std::string name, std::string description, const std::vector<Setting>& options,
                      Compressor (*make)(const Settings& options, const Log& log));

}  // namespace graphmill::compression
