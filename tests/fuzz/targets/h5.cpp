#include "fuzz/fuzzing.h"

void graphmill::fuzz(std::string_view input) {
  load_and_convert(write_files(input, {"model.h5"}) / "model.h5", "keras", input);
}
