#pragma once

#include <map>
#include <string>
#include <vector>

#include "eval/interpreter.h"
#include "formats/tensors/named_tensor.h"

namespace graphmill {

/// How the inputs and outputs of two models pair up. Our backends keep their order; other tools keep their names.
enum class Pairing : std::uint8_t { ByPosition, ByNameIfPossible };

/// A converted program, seen through the interface of its source. It undoes what Core ML forces and what apps ask
/// for: other names and element types, vectors for scalars, and pixels for normalised images.
class PortMapping {
 public:
  /// Refuses programs whose inputs or outputs do not pair up.
  PortMapping(const Program& source, const Program& converted, Pairing pairing);

  /// The source's symbols, with only the sizes that both allow.
  std::vector<Symbol> symbols() const;
  /// What the source's inputs hold, where they have a `--range` or stand for images.
  std::map<std::string, Dim::Bounds> input_bounds() const;

  /// Refuses values and sizes that the converted program was not made for.
  Tensors inputs_for(const Tensors& source_inputs) const;
  /// The same refusals, and that of an image which no app could pass.
  void check_data(const Tensors& source_inputs) const;
  /// The source's input for a picture, through the converted program's image input.
  NamedTensor input_showing(const Tensor& picture) const;
  /// The converted program's results, in the order and as far as possible the ranks of `expected`.
  Tensors outputs_like(const Tensors& results, const Tensors& expected) const;

 private:
  const Program* source_;
  const Program* converted_;
  Ints inputs_;   // for each of the converted program's, the source's
  Ints outputs_;  // for each of the source's, the converted program's
};

}  // namespace graphmill
