#include "backends/coreml/neuralnetwork/encoding.h"

#include <bit>

#include "formats/binary/little_endian.h"
#include "formats/binary/wire_format.h"

namespace graphmill::to_coreml {
namespace {

using coreml::FieldType;

std::string key(const FieldType& field, wire::Kind kind) {
  return wire::varint(field.number << 3 | static_cast<std::uint64_t>(kind));
}

int64_t number_of(const FieldType& field, const Attribute& value) {
  if (const auto* flag = value.get_if<bool>()) return *flag ? 1 : 0;
  const auto* choice = value.get_if<std::string>();
  return choice ? std::ranges::find(field.choices, *choice) - field.choices.begin() : value.get<int64_t>();
}

}  // namespace

Fields::Fields(vector<Field> all) : vector(std::move(all)) {}

Fields& Fields::add(const Fields& more) {
  insert(end(), more.begin(), more.end());
  return *this;
}

void Encoding::add(const Fields& fields) {
  for (const auto& [name, value] : fields) {
    const FieldType& field = (*type_)[name];
    if (const auto* message = std::get_if<Fields>(&value)) add(name, Encoding(*field.message, *message));
    if (const auto* constant = std::get_if<Constant>(&value)) add_constant(field, *constant);
    if (const auto* attribute = std::get_if<Attribute>(&value)) add_value(field, *attribute);
  }
}

void Encoding::add(std::string_view field, const Encoding& message) {
  bytes_ += wire::field_header((*type_)[field].number, message.size());
  for (const auto& [constant, offset] : message.gaps_) gaps_.push_back({constant, size() + offset});
  bytes_ += message.bytes_;
  gap_bytes_ += message.gap_bytes_;
  constant_bytes_ += message.constant_bytes_;
}

void Encoding::add_value(const FieldType& field, const Attribute& value) {
  if (field.kind == FieldType::Kind::Bytes) {
    for (const std::string& text : value.get_if<Texts>() ? value.get<Texts>() : Texts{value.get<std::string>()})
      bytes_ += wire::field(field.number, text);
  } else if (field.kind == FieldType::Kind::Float) {
    const auto number = Tensor::scalar(value.as_kind_of(0.0).get<double>(), DType::Float32).item<float>();
    bytes_ += key(field, wire::Kind::Fixed32) + little_endian(std::bit_cast<std::uint32_t>(number), 4);
  } else if (const auto* numbers = value.get_if<Ints>()) {
    std::string packed;
    for (const int64_t number : *numbers) packed += wire::varint(number);
    bytes_ += wire::field(field.number, packed);
  } else if (const int64_t number = number_of(field, value); number != 0) {
    bytes_ += key(field, wire::Kind::Varint) + wire::varint(number);
  }
}

void Encoding::add_constant(const FieldType& field, const Constant& constant) {
  constexpr int64_t most_bytes_to_copy = 256;  // a gap costs two more writes
  bytes_ += wire::field_header(field.number, constant.packed_size());
  constant_bytes_ += constant.packed_size();
  if (constant.packed_size() <= most_bytes_to_copy) {
    bytes_ += packed_bytes(constant);
  } else {
    gaps_.push_back({constant, size()});
    gap_bytes_ += constant.packed_size();
  }
}

void Encoding::write(const Path& path) const {
  const OutputFile file(path);
  file.reserve(size());
  std::string_view rest = bytes_;
  std::uint64_t position = 0;
  for (const auto& [constant, offset] : gaps_) {
    file.write(position, rest.substr(0, offset - position));
    rest.remove_prefix(offset - position);
    position = offset + constant.packed_size();
  }
  file.write(position, rest);
  stream_constants(gaps_, file);
}

}  // namespace graphmill::to_coreml
