#pragma once

#include <map>

#include "formats/json/node.h"
#include "ir/attribute.h"
#include "ir/type.h"

// What an exported program records of its tensors.
namespace graphmill::from_pytorch {

/// A union is an object with one key, which says what it holds.
JsonNode alternative(const JsonNode& one_of);

/// TorchScript's number for an element type, which a .pt2 numbers otherwise.
int64_t script_dtype_number(const JsonNode& scalar_type);
DType recorded_dtype(const JsonNode& meta);
/// Sizes or strides. One that is not a plain number is unknown.
Shape recorded_sizes(const JsonNode& list);

/// The flexible sizes of an exported program. It knows each by a formula, and by its value in the example.
class FlexibleSizes {
 public:
  explicit FlexibleSizes(const JsonNode& program);

  /// The type of an input. A flexible size is named after the first axis that has it.
  Type declare(const std::string& input, const JsonNode& meta);
  /// Notes what the flags have made of those sizes.
  void bind(const Type& input, const JsonNode& meta);
  /// Refuses a type that is not the recorded one, for the sizes of the example.
  void check(const Type& type, const JsonNode& meta) const;

  Texts warnings;

 private:
  Symbol symbol_for(const std::string& formula, const std::string& name);

  std::map<std::string, JsonNode> ranges_;
  std::map<std::string, Symbol> by_formula_;
  std::map<std::string, int64_t> example_;  // by the names of our symbols
  bool allows_example_ = true;
};

}  // namespace graphmill::from_pytorch
