#include "formats/coreml/package.h"

#include <array>

#include "formats/binary/little_endian.h"
#include "formats/json/node.h"
#include "formats/json/writer.h"
#include "support/fingerprint.h"
#include "support/text.h"
#include "tensor/deferred.h"

namespace graphmill::coreml {
namespace {

struct Codes {
  DType dtype;
  int mil;
  std::uint32_t blob;  // 0: a weight file cannot hold it
};

constexpr auto all_codes = std::to_array<Codes>({
    {DType::Bool, 1, 0},      {DType::Float16, 10, 1}, {DType::Float32, 11, 2}, {DType::Float64, 12, 0},
    {DType::BFloat16, 13, 5}, {DType::Int8, 21, 4},    {DType::Int16, 22, 6},   {DType::Int32, 23, 14},
    {DType::Int64, 24, 0},    {DType::Int4, 25, 8},    {DType::UInt8, 31, 3},   {DType::UInt16, 32, 7},
    {DType::UInt32, 33, 15},  {DType::UInt64, 34, 0},  {DType::UInt4, 35, 11},  {DType::UInt2, 36, 10},
    {DType::UInt1, 37, 9},    {DType::UInt6, 38, 13},  {DType::UInt3, 39, 12},
});

std::uint32_t blob_code(DType dtype) {
  const auto* found = std::ranges::find(all_codes, dtype, &Codes::dtype);
  require(found != all_codes.end() && found->blob != 0, "a weight file cannot hold {}", dtype);
  return found->blob;
}

// A weight file is a header, and then a record and the data for each blob. Each starts at a multiple of this size.
constexpr std::uint64_t record_size = 64;
constexpr std::uint32_t weight_file_version = 2;
constexpr std::uint32_t record_sentinel = 0xDEADBEEF;

std::uint64_t end_of(const std::vector<Placement>& blobs) {
  return blobs.empty() ? record_size : blobs.back().offset + blobs.back().constant.packed_size();
}

std::string filled_up(std::string record) {
  record.resize(record_size);
  return record;
}

std::string record_of(const Placement& blob) {
  const Constant& data = blob.constant;
  const int64_t unused_bits = 8 * data.packed_size() - data.size() * bit_width(data.dtype());
  return filled_up(little_endian(record_sentinel, 4) + little_endian(blob_code(data.dtype()), 4) +
                   little_endian(data.packed_size(), 8) + little_endian(blob.offset, 8) +
                   little_endian(unused_bits, 8));
}

constexpr std::string_view author = "com.apple.CoreML";

Json manifest_item(std::string_view name, std::string_view description) {
  return Json::object()
      .set("author", author)
      .set("description", description)
      .set("name", name)
      .set("path", fmt::format("{}/{}", author, name));
}

/// Identifiers need to differ only within a package. Fixed ones keep the bytes the same from run to run.
Json manifest() {
  constexpr std::string_view model = "7C1F0B52-6A0E-4D3B-9E47-000000000001";
  constexpr std::string_view weights = "7C1F0B52-6A0E-4D3B-9E47-000000000002";
  return Json::object()
      .set("fileFormatVersion", "1.0.0")
      .set("itemInfoEntries", Json::object()
                                  .set(model, manifest_item("model.mlmodel", "CoreML Model Specification"))
                                  .set(weights, manifest_item("weights", "CoreML Model Weights")))
      .set("rootModelIdentifier", model);
}

}  // namespace

std::optional<int> mil_code(DType dtype) {
  const auto* found = std::ranges::find(all_codes, dtype, &Codes::dtype);
  return found == all_codes.end() ? std::nullopt : std::optional(found->mil);
}

std::optional<DType> dtype_of_mil_code(int code) {
  const auto* found = std::ranges::find(all_codes, code, &Codes::mil);
  return found == all_codes.end() ? std::nullopt : std::optional(found->dtype);
}

std::uint64_t WeightFile::add(const Constant& constant) {
  return records_.intern(constant, [&] {
    const std::uint64_t record = (end_of(blobs_) + record_size - 1) / record_size * record_size;
    blobs_.push_back({constant, record + record_size});
    return record;
  });
}

std::uint64_t WeightFile::data_bytes() const {
  std::uint64_t bytes = 0;
  for (const Placement& blob : blobs_) bytes += blob.constant.packed_size();
  return bytes;
}

void WeightFile::write(const Path& path) const {
  const OutputFile file(path);
  file.reserve(end_of(blobs_));
  file.write(0, filled_up(little_endian(blobs_.size(), 4) + little_endian(weight_file_version, 4)));
  for (const Placement& blob : blobs_) file.write(blob.offset - record_size, record_of(blob));
  stream_constants(blobs_, file);
}

Constant read_blob(const std::shared_ptr<const InputFile>& file, std::uint64_t offset, DType dtype, Ints shape) {
  return at([&] { return fmt::format("{}: the blob at {}", file->path().filename().string(), offset); },
            [&] {
              require(offset < file->size(), "it lies past the end of the file");
              const std::string record = file->text(offset, record_size);
              require(read_little_endian(record, 0, 4) == record_sentinel, "no blob starts there");
              require(read_little_endian(record, 4, 4) == blob_code(dtype), "it does not hold {}", dtype);
              const std::uint64_t size = packed_size(dtype, element_count(shape));
              require(read_little_endian(record, 8, 8) == size, "it does not have the {} bytes of {}{}", size, dtype,
                      shape);
              return deferred::in_file(file, read_little_endian(record, 16, 8), dtype, std::move(shape));
            });
}

void write_package(const Path& package, std::string_view model, const WeightFile& weights) {
  const Path data = package / "Data" / author;
  // One at a time, so that a stage that has been removed is not made again.
  for (const Path& folder : {package, data.parent_path(), data, data / "weights"}) create_directory(folder);
  write_file(package / "Manifest.json", manifest().dump());
  write_file(data / "model.mlmodel", model);
  // Also without blobs: git would drop an empty folder, and the package would no longer load.
  weights.write(data / weight_file_name.substr(model_folder_prefix.size()));
}

bool is_own_package(const Path& folder) {
  const Path file = folder / "Manifest.json";
  return is_regular_file(file) && read_file(file) == manifest().dump() && files_under(folder).size() <= 3;
}

Path model_file_in(const Path& package) {
  const JsonNode root = JsonNode::read(package / "Manifest.json", ExitStatus::BadModel);
  const JsonNode identifier = root["rootModelIdentifier"];
  for (const JsonNode& item : root["itemInfoEntries"].members()) {
    if (item.key() == identifier.string()) return path_inside(package / "Data", item["path"].string());
  }
  identifier.fail("no item is called {}", quote(identifier.string()));
}

}  // namespace graphmill::coreml
