#pragma once

#include "ir/model.h"
#include "support/file.h"

namespace graphmill {

/// What one `--function` asks for: NAME[=FILE][:DIM=SIZES]...
struct FunctionRequest {
  static FunctionRequest parse(const std::string& word);

  /// Whether it makes a function, and does not just pick one of the model's own.
  bool defines() const { return !file.empty() || !dims.empty(); }

  std::string name;
  Path file;   // empty for the model itself
  Texts dims;  // as for --dim
};

bool defines_functions(const Texts& words);

/// The function of `model` that has the name asked for, or else its default one, at the sizes asked for. The two share
/// their weights.
Program specialised(const Model& model, const FunctionRequest& request);

}  // namespace graphmill
