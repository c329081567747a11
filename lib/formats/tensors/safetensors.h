#pragma once

#include <map>
#include <string>

#include "support/file.h"
#include "tensor/constant.h"

// An element type that safetensors lacks is stored as its packed bytes (U8), with the true type and shape in the
// file's metadata. So what is written here is read back here as it was.
namespace graphmill {

using NamedConstants = std::map<std::string, Constant, std::less<>>;

/// Checks the header, and leaves the elements in the file.
NamedConstants read_safetensors(const Path& path);
/// `hash` receives the `hash_of_file`, which spares reading the file again.
void write_safetensors(const Path& path, const NamedConstants& constants, std::string* hash = nullptr);

}  // namespace graphmill
