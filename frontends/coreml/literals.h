#pragma once

#include <map>
#include <memory>
#include <tuple>
#include <variant>

#include "ir/attribute.h"
#include "ir/type.h"
#include "support/file.h"
#include "tensor/constant.h"

namespace graphmill::mil {
class Value;
class ValueType;
}  // namespace graphmill::mil

namespace graphmill::from_coreml {

/// Unknown for what the IR has no type for: strings and dictionaries. A state has the type of what it holds.
Type read_type(const mil::ValueType& type);

/// Reads the values that a package spells out or keeps in its weight files, where they stay.
class Literals {
 public:
  explicit Literals(Path model_file) : model_file_(std::move(model_file)) {}

  /// A list, which only a classifier has, gives the spellings of its strings or integers.
  std::variant<Constant, Texts> read(const mil::Value& value);

 private:
  const std::shared_ptr<const InputFile>& weight_file(const std::string& name);

  Path model_file_;
  std::map<std::string, std::shared_ptr<const InputFile>> files_;
  std::map<std::tuple<std::string, std::uint64_t, DType, Ints>, Constant> blobs_;  // functions share them
};

}  // namespace graphmill::from_coreml
