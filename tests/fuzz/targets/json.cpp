#include "fuzz/fuzzing.h"

void graphmill::fuzz(std::string_view input) {
  load_and_convert(write_files(input, {"model.json", "model.json.safetensors"}) / "model.json", "json", input);
}
