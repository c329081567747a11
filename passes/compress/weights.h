#pragma once

#include <optional>

#include "pipeline/pass.h"

// What the compression passes share: which weights they take, and how a compressed one takes its place.
namespace graphmill::compression {

/// A float constant that is read only as the weights of layers, or as a table of embeddings.
struct Weight {
  const Constant& values;
  int64_t output_axis;
  int64_t input_axis;
};

/// An op that expands constants to a weight.
struct WeightEncoding {
  const OpDef& def;
  std::vector<Constant> parts;
  Attributes attributes;
};

/// Encodings of one weight, best first. With none, the weight stays as it is.
using Compressor = std::function<std::vector<WeightEncoding>(const Weight&)>;

/// `make` checks the options, and gives the compressor that they describe.
Pass compression_pass(std::string name, std::string description, const std::vector<Setting>& options,
                      Compressor (*make)(const Settings& options, const Log& log));

}  // namespace graphmill::compression
