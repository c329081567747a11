#include "frontends/pytorch/archive.h"

#include "support/text.h"

namespace graphmill::from_pytorch {

Archive::Archive(std::vector<ZipEntry> entries) {
  const std::string folder = entries.empty() ? "" : entries[0].name.substr(0, entries[0].name.find('/') + 1);
  for (ZipEntry& entry : entries) {
    // PyTorch may be told to write no checksums.
    entry.has_checksum = entry.checksum != 0;
    if (entry.name.starts_with(folder)) entries_.emplace(entry.name.substr(folder.size()), entry);
  }
  if (has("byteorder") && trim((*this)["byteorder"].content()) != "little")
    fail("it was saved on a big-endian machine; load it and save it again on a little-endian one");
}

const ZipEntry& Archive::operator[](const std::string& name) const {
  require(has(name), "the archive lacks {}; save the model again", quote(name));
  return entries_.at(name);
}

std::vector<std::string> Archive::names(const std::string& prefix) const {
  std::vector<std::string> found;
  for (auto entry = entries_.lower_bound(prefix); entry != entries_.end() && entry->first.starts_with(prefix); ++entry)
    found.push_back(entry->first);
  return found;
}

}  // namespace graphmill::from_pytorch
