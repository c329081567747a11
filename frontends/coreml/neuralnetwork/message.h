#pragma once

#include <memory>
#include <optional>

#include "formats/coreml/network_schema.h"
#include "import/protobuf_reader.h"
#include "ir/attribute.h"
#include "tensor/constant.h"

namespace graphmill::from_coreml {

/// A message of an .mlmodel, which stays in the file: only the framing of its own fields has been read. A field that is
/// absent has its default. Refuses a field that the schema lacks, or has with another type.
class Message {
 public:
  /// The `Model` that is the whole file.
  static Message open(const Path& path);

  bool has(std::string_view field) const { return !records_of(field).empty(); }
  /// The last of the fields that are set, from the number `first` on. Refuses a message that has none.
  const coreml::FieldType& which(std::uint64_t first = 0) const;

  Message operator[](std::string_view field) const;
  std::vector<Message> all(std::string_view field) const;

  Ints ints(std::string_view field) const;
  int64_t integer(std::string_view field) const;
  bool flag(std::string_view field) const { return integer(field) != 0; }
  /// These refuse a number that is negative or too large for a size. The format takes 0, or no list, for the default.
  int64_t size(std::string_view field, int64_t fallback = 0) const;
  Ints sizes(std::string_view field, const Ints& fallback = {}) const;
  double real(std::string_view field, double fallback = 0) const;
  /// The name of an enum's member.
  std::string_view word(std::string_view field) const;

  Texts texts(std::string_view field) const;
  std::string text(std::string_view field) const;

  /// The bytes of a field, or its list of floats, as a vector that is left in the file.
  Constant elements(std::string_view field, DType dtype = DType::Float32) const;

 private:
  struct File;

  Message(std::shared_ptr<File> file, const coreml::MessageType& type, const wire::Record& extent, int depth);
  std::vector<wire::Record> records_of(std::string_view field) const;
  std::string bytes_of(const wire::Record& record) const;

  std::shared_ptr<File> file_;
  const coreml::MessageType* type_;
  std::vector<wire::Record> records_;
  int depth_;
};

}  // namespace graphmill::from_coreml
