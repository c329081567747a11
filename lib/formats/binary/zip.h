#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "support/file.h"
#include "tensor/constant.h"

// As much of the zip format as numpy, PyTorch and Keras use: stored and deflated entries, and zip64.
namespace graphmill {

/// A file in an archive, as a span of the archive's bytes.
struct ZipEntry {
  /// Reads it whole, and refuses it if its checksum does not match.
  std::string content() const;
  /// Its content from `start` on as little-endian elements, without reading them. A stored entry is streamed, so its
  /// checksum is not tested. A deflated one is inflated and tested when it is first read, and then stays in memory.
  Constant elements(DType dtype, Ints shape, std::uint64_t start = 0) const;

  std::string name;
  std::shared_ptr<const InputFile> archive;
  std::uint64_t offset = 0;  // of its data
  std::uint64_t packed_size = 0;
  std::uint64_t size = 0;  // of its content
  std::uint64_t checksum = 0;
  bool is_deflated = false;
  bool has_checksum = true;
};

/// The entries in the order of the table of contents. Reads only that and their headers.
std::vector<ZipEntry> read_zip(const std::shared_ptr<const InputFile>& archive);
/// The same, of an archive that is stored in another.
std::vector<ZipEntry> read_zip(const ZipEntry& inner);

struct NamedBytes {
  std::string name;
  std::string content;
};

/// Not compressed, and with a fixed date: the same entries give the same bytes.
void write_zip(const OutputFile& file, const std::vector<NamedBytes>& entries);

}  // namespace graphmill
