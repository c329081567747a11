#pragma once

#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "formats/coreml/network_schema.h"
#include "ir/attribute.h"
#include "support/file.h"
#include "tensor/stream.h"

namespace graphmill::to_coreml {

struct Field;

/// A message, as the fields that are set. One that is repeated is a list of numbers or texts, or else appears again.
struct Fields : std::vector<Field> {
  using vector::vector;
  Fields(vector<Field> all);
  Fields& add(const Fields& more);
};

struct Field {
  /// A text may name a member of an enum.
  Field(std::string_view name, Attribute value) : name(name), value(std::move(value)) {}
  Field(std::string_view name, Fields message) : name(name), value(std::move(message)) {}
  /// Its elements are the bytes of the field.
  Field(std::string_view name, Constant elements) : name(name), value(std::move(elements)) {}

  std::string name;
  std::variant<Attribute, Fields, Constant> value;
};

/// The bytes of a message, with gaps for its large constants. Those are not read until it is written.
class Encoding {
 public:
  explicit Encoding(const coreml::MessageType& type, const Fields& fields = {}) : type_(&type) { add(fields); }

  void add(const Fields& fields);
  void add(std::string_view field, const Encoding& message);

  std::uint64_t size() const { return bytes_.size() + gap_bytes_; }
  std::uint64_t constant_bytes() const { return constant_bytes_; }

  void write(const Path& path) const;

 private:
  void add_value(const coreml::FieldType& field, const Attribute& value);
  void add_constant(const coreml::FieldType& field, const Constant& constant);

  const coreml::MessageType* type_;
  std::string bytes_;
  std::vector<Placement> gaps_;
  std::uint64_t gap_bytes_ = 0;
  std::uint64_t constant_bytes_ = 0;
};

}  // namespace graphmill::to_coreml
