#include <random>

#include "formats/binary/wire_format.h"
#include "fuzz/fuzzing.h"

extern "C" std::size_t LLVMFuzzerMutate(std::uint8_t* data, std::size_t size, std::size_t capacity);

namespace graphmill {
namespace {

struct Field {
  std::uint64_t key;
  std::string payload;

  wire::Kind kind() const { return static_cast<wire::Kind>(key & 7); }
};

std::uint64_t take_varint(std::string_view& bytes) {
  std::uint64_t value = 0;
  for (int shift = 0; shift < 64 && !bytes.empty(); shift += 7) {
    const auto byte = static_cast<unsigned char>(bytes[0]);
    bytes.remove_prefix(1);
    value |= std::uint64_t{byte & 0x7FU} << shift;
    if (byte < 0x80) break;
  }
  return value;
}

/// None, if the bytes are no message.
std::vector<Field> fields_of(std::string_view bytes) {
  std::vector<Field> fields;
  while (!bytes.empty()) {
    Field& field = fields.emplace_back(Field{take_varint(bytes)});
    std::uint64_t length = 0;
    switch (field.kind()) {
      case wire::Kind::Varint: field.payload = wire::varint(take_varint(bytes)); continue;
      case wire::Kind::Fixed32: length = 4; break;
      case wire::Kind::Fixed64: length = 8; break;
      case wire::Kind::Bytes: length = take_varint(bytes); break;
      default: return {};
    }
    if (length > bytes.size()) return {};
    field.payload = bytes.substr(0, length);
    bytes.remove_prefix(length);
  }
  return fields;
}

std::string scrambled(std::string bytes, std::size_t growth) {
  const std::size_t size = bytes.size();
  bytes.resize(size + growth);
  bytes.resize(LLVMFuzzerMutate(reinterpret_cast<std::uint8_t*>(bytes.data()), size, bytes.size()));
  return bytes;
}

int64_t awkward_number(std::mt19937& random) {
  const Ints bases{0, 0, 0, 4, 16, 1 << 16, INT32_MAX, INT64_MAX / 2, INT64_MAX - 3};
  const int64_t magnitude = bases[random() % bases.size()] + static_cast<int64_t>(random() % 4);
  return random() % 4 == 0 ? -magnitude - 1 : magnitude;
}

std::string mutated(const std::string& message, std::mt19937& random) {
  std::vector<Field> fields = fields_of(message);
  if (fields.empty()) return scrambled(message, 8);
  const auto pick = [&] { return fields.begin() + static_cast<int64_t>(random() % fields.size()); };
  // The larger of two, so that the graph is picked more often than the name of its producer.
  const auto chosen = std::ranges::max({pick(), pick()}, {}, [](const auto& field) { return field->payload.size(); });
  switch (random() % 24) {
    case 0: fields.erase(pick()); break;
    case 1: fields.push_back(*pick()); break;
    case 2: std::iter_swap(pick(), pick()); break;
    default:
      if (chosen->kind() == wire::Kind::Varint) {
        chosen->payload = wire::varint(awkward_number(random));
      } else {
        chosen->payload =
            chosen->kind() == wire::Kind::Bytes ? mutated(chosen->payload, random) : scrambled(chosen->payload, 0);
      }
  }
  std::string bytes;
  for (const Field& field : fields) {
    bytes += field.kind() == wire::Kind::Bytes ? wire::field(field.key >> 3, field.payload)
                                               : wire::varint(field.key) + field.payload;
  }
  return bytes;
}

}  // namespace

std::size_t mutate_protobuf(std::uint8_t* data, std::size_t size, std::size_t capacity, unsigned seed) {
  std::mt19937 random(seed);
  const std::string input(data, data + size);
  const std::size_t end = std::min(input.find(file_separator), size);
  const std::string result = mutated(input.substr(0, end), random) + input.substr(end);
  if (random() % 4 == 0 || result.size() > capacity) return LLVMFuzzerMutate(data, size, capacity);
  std::ranges::copy(result, data);
  return result.size();
}

}  // namespace graphmill
