#pragma once

#include "passes/compress/weights.h"

namespace graphmill::compression {

/// The value nearest to `value` that the element at `offset` of a weight can have.
using Rounder = std::function<float(int64_t offset, float value)>;

/// One way to store one weight. Its scales or tables are settled, and its codes are not: rounding may yet move them.
struct Encoding {
  /// The codes nearest to some values of the weight's shape and type.
  std::function<Constant(const Constant& values)> encode;
  /// Builds the op that expands such codes.
  std::function<Expr(Builder&, const Constant& codes)> decode;
  /// Empty where nothing is lost, or where elements do not round one by one.
  std::function<Rounder()> rounder;
  std::optional<Constant> mask;  // the other elements become 0
};

/// Encodings of one weight, best first. With none, the weight stays as it is.
using Compressor = std::function<std::vector<Encoding>(const Weight&)>;

/// The compressors that the options of `linear_quantize_weights` and `palettize_weights` describe.
std::vector<Setting> quantiser_options();
Compressor quantiser(const Settings& options, const Log& log);
std::vector<Setting> palettiser_options();
Compressor palettiser(const Settings& options, const Log& log);

/// What an encoding makes of a weight's codes, in a program of its own.
class Decoded {
 public:
  Decoded(const Encoding& encoding, const Constant& codes);

  Constant values() const;
  int64_t bytes() const;
  /// Why the backend could not write it.
  Objection objection(const Context& context) const;

 private:
  Program program_;
};

}  // namespace graphmill::compression
