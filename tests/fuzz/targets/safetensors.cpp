#include "formats/tensors/safetensors.h"
#include "fuzz/fuzzing.h"

void graphmill::fuzz(std::string_view input) {
  for (const auto& [name, constant] : read_safetensors(write_files(input, {"weights"}) / "weights")) constant.load();
}
