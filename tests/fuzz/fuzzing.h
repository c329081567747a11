#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "convert/convert.h"

// Each file in targets/ is a fuzzer, and defines `fuzz`. It may throw an Error; any other exception is a finding.
namespace graphmill {

/// What parts the files of an input that has several.
inline constexpr std::string_view file_separator = "\n--- next file ---\n";

void fuzz(std::string_view input);

const Registry& registry();

/// Writes the parts of `input` to these files of a scratch folder, and gives that folder.
Path write_files(std::string_view input, const Texts& names);

/// Loads a model. What loads must be a sound program, and is now and then converted too, to a backend that `input`
/// picks.
void load_and_convert(const Path& model, const std::string& from, std::string_view input);

/// Converts with every check on.
void convert_with_checks(Model model, Request request);

/// A mutator for inputs whose first file is a protobuf message. It keeps the lengths of the enclosing messages right.
std::size_t mutate_protobuf(std::uint8_t* data, std::size_t size, std::size_t capacity, unsigned seed);

}  // namespace graphmill
