#pragma once

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <random>

#include "support/staged_output.h"
#include "tensor/stream.h"

namespace graphmill {

using Catch::Matchers::ContainsSubstring;

/// An empty folder, removed with its owner.
class Scratch {
 public:
  const Path& folder() const { return stage_.folder(); }
  Path operator/(const Path& name) const { return folder() / name; }

  Path write(const Path& name, std::string_view content) const {
    write_file(folder() / name, content);
    return folder() / name;
  }

 private:
  StagedOutput stage_{std::filesystem::temp_directory_path() / "never-committed"};
};

/// Any bits that the type can hold, NaNs included.
inline Tensor random_bits(DType dtype, const Ints& shape, unsigned seed = 0) {
  std::mt19937 generator(seed);
  std::string bytes(packed_size(dtype, element_count(shape)), '\0');
  for (char& byte : bytes) byte = static_cast<char>(generator() & (dtype == DType::Bool ? 1 : 0xFF));
  return from_packed_bytes(bytes, dtype, shape);
}

}  // namespace graphmill
