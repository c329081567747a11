#pragma once

#include <string>
#include <vector>

#include "support/file.h"

// As much of the zip format as numpy uses: stored and deflated entries, and zip64.
namespace graphmill {

struct ZipEntry {
  std::string name;
  std::string content;
};

std::vector<ZipEntry> read_zip(const InputFile& file);
/// Not compressed, and with a fixed date: the same entries give the same bytes.
void write_zip(const OutputFile& file, const std::vector<ZipEntry>& entries);

}  // namespace graphmill
