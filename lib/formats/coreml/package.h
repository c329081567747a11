#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "support/file.h"
#include "tensor/constant_pool.h"
#include "tensor/stream.h"

// The files of an .mlpackage, apart from the model message itself (see proto/).
namespace graphmill::coreml {

/// How the model message names the folder that it lies in, and our weight file.
inline constexpr std::string_view model_folder_prefix = "@model_path/";
inline constexpr std::string_view weight_file_name = "@model_path/weights/weight.bin";

/// An element type's number in the schema's `DataType`, and back.
std::optional<int> mil_code(DType dtype);
std::optional<DType> dtype_of_mil_code(int code);

/// The constants of a weight file. Nothing is read until it is written.
class WeightFile {
 public:
  /// If it `shares`, equal constants are stored once.
  explicit WeightFile(bool shares = false) : records_(shares) {}

  /// Gives the offset by which the model refers to it.
  std::uint64_t add(const Constant& constant);
  std::uint64_t data_bytes() const;
  void write(const Path& path) const;

 private:
  ConstantPool<std::uint64_t> records_;
  std::vector<Placement> blobs_;
};

/// The blob whose record is at `offset`, left in the file. Refuses one of another type or size.
Constant read_blob(const std::shared_ptr<const InputFile>& file, std::uint64_t offset, DType dtype, Ints shape);

/// Makes the folder `package`, with its manifest, the serialised `model` and the weights.
void write_package(const Path& package, std::string_view model, const WeightFile& weights);

/// Whether it has just the files that `write_package` makes, and that manifest.
bool is_own_package(const Path& folder);

/// Where the manifest of `package` says that its model message lies.
Path model_file_in(const Path& package);

}  // namespace graphmill::coreml
