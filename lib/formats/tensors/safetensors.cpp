#include "formats/tensors/safetensors.h"

#include <array>

#include "formats/binary/little_endian.h"
#include "formats/json/node.h"
#include "formats/json/writer.h"
#include "support/fingerprint.h"
#include "support/text.h"
#include "tensor/deferred.h"
#include "tensor/stream.h"

namespace graphmill {
namespace {

constexpr std::string_view metadata_key = "__metadata__";
constexpr std::string_view packed_key = "graphmill.packed";  // JSON in a string: {name: {"dtype": ..., "shape": ...}}
constexpr std::uint64_t longest_header = 100'000'000;        // the format's own limit

using Spelling = std::pair<DType, std::string_view>;
constexpr auto spellings = std::to_array<Spelling>({
    // clang-format off
    {DType::Bool, "BOOL"},
    {DType::Int8, "I8"}, {DType::Int16, "I16"}, {DType::Int32, "I32"}, {DType::Int64, "I64"},
    {DType::UInt8, "U8"}, {DType::UInt16, "U16"}, {DType::UInt32, "U32"}, {DType::UInt64, "U64"},
    {DType::Float8E4M3FN, "F8_E4M3"}, {DType::Float8E5M2, "F8_E5M2"},
    {DType::BFloat16, "BF16"}, {DType::Float16, "F16"}, {DType::Float32, "F32"}, {DType::Float64, "F64"},
    // clang-format on
});

/// Takes our own names too, which is how a packed tensor's type is given.
DType read_dtype(const JsonNode& node) {
  const std::string& name = node.string();
  const auto* spelling = std::ranges::find(spellings, name, &Spelling::second);
  if (spelling != spellings.end()) return spelling->first;
  const std::optional<DType> ours = find_dtype(name);
  if (!ours) node.fail("the element type {} is not supported", quote(name));
  return *ours;
}

Constant read_entry(const std::shared_ptr<const InputFile>& file, std::uint64_t data_start, const JsonNode& entry,
                    const JsonNode& type) {
  const DType dtype = read_dtype(type["dtype"]);
  const Ints shape = map(type["shape"].items(), [](const JsonNode& size) { return size.integer(); });
  const auto offsets = map(entry["data_offsets"].items(), [](const JsonNode& at) { return at.unsigned_integer(); });
  return entry.blame([&] {
    const std::uint64_t length = packed_size(dtype, element_count(shape));
    require(offsets.size() == 2 && offsets[0] <= offsets[1] && offsets[1] - offsets[0] == length,
            "the offsets {} do not span the {} of a tensor {}{}", offsets, counted(length, "byte"), dtype, shape);
    require(offsets[1] <= file->size() - data_start, "it ends past the end of the file; was that copied whole?");
    return deferred::in_file(file, data_start + offsets[0], dtype, shape);
  });
}

}  // namespace

NamedConstants read_safetensors(const Path& path) {
  const auto file = InputFile::open(path);
  const std::uint64_t length = file->size() < 8 ? UINT64_MAX : read_little_endian(file->text(0, 8), 0, 8);
  require(length <= longest_header && 8 + length <= file->size(), "{} is not a whole safetensors file", path.string());
  const JsonNode header = JsonNode::parse(file->text(8, length), path.string(), ExitStatus::BadModel);

  std::map<std::string, JsonNode> packed_types;
  const std::optional<JsonNode> metadata = header.find(metadata_key);
  if (const auto packed = metadata ? metadata->find(packed_key) : std::nullopt) {
    const JsonNode types = JsonNode::parse(packed->string(), packed->place(), ExitStatus::BadModel);
    for (const JsonNode& type : types.members()) packed_types.emplace(type.key(), type);
  }

  NamedConstants constants;
  for (const JsonNode& entry : header.members()) {
    if (entry.key() == metadata_key) continue;
    const auto packed = packed_types.find(entry.key());
    const JsonNode& type = packed == packed_types.end() ? entry : packed->second;
    constants.emplace(entry.key(), read_entry(file, 8 + length, entry, type));
  }
  return constants;
}

void write_safetensors(const Path& path, const NamedConstants& constants, std::string* hash) {
  // The format allows no gaps, so the widest elements go first to keep all aligned.
  auto order = map(constants, [](const auto& entry) { return &entry; });
  std::ranges::stable_sort(order, std::greater(), [](const auto* entry) { return byte_width(entry->second.dtype()); });

  Json header = Json::object();
  Json packed = Json::object();
  std::vector<Placement> placements;
  std::uint64_t end = 0;
  for (const auto* entry : order) {
    const auto& [name, constant] = *entry;
    require(lower_case(name) != metadata_key, "safetensors cannot hold a tensor named {}", metadata_key);
    const auto* spelling = std::ranges::find(spellings, constant.dtype(), &Spelling::first);
    Json description = Json::object();
    if (spelling != spellings.end()) {
      description.set("dtype", spelling->second).set("shape", constant.shape());
    } else {
      description.set("dtype", "U8").set("shape", Ints{constant.packed_size()});
      packed.set(name, Json::object().set("dtype", name_of(constant.dtype())).set("shape", constant.shape()));
    }
    placements.push_back({constant, end});
    end += constant.packed_size();
    header.set(name, description.set("data_offsets", std::vector{placements.back().offset, end}));
  }
  if (!packed.empty()) header.set(metadata_key, Json::object().set(packed_key, packed.one_line()));

  std::string text = header.one_line();
  text.resize((text.size() + 7) / 8 * 8, ' ');
  text.insert(0, little_endian(text.size(), 8));
  for (Placement& placement : placements) placement.offset += text.size();
  const OutputFile file(path);
  file.reserve(text.size() + end);
  file.write(0, text);
  if (!hash) return stream_constants(placements, file);
  FileHasher hasher(text.size() + end);
  hasher.add(0, std::as_bytes(std::span(text)));
  stream_constants(placements, file, &hasher);
  *hash = hasher.hash();
}

}  // namespace graphmill
