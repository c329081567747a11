#pragma once

#include <map>

#include "formats/binary/zip.h"

namespace graphmill::from_pytorch {

/// A zip file that PyTorch wrote. Its entries are named without the one folder that they all lie in.
class Archive {
 public:
  explicit Archive(std::vector<ZipEntry> entries);

  bool has(const std::string& name) const { return entries_.contains(name); }
  /// Refuses a name that is missing.
  const ZipEntry& operator[](const std::string& name) const;
  /// Those that start with `prefix`, sorted.
  std::vector<std::string> names(const std::string& prefix) const;

 private:
  std::map<std::string, ZipEntry> entries_;
};

}  // namespace graphmill::from_pytorch
