#include "fuzz/fuzzing.h"

// The files of an unpacked archive, since a checksum would turn away any change to the configuration in a packed one.
void graphmill::fuzz(std::string_view input) {
  load_and_convert(write_files(input, {"config.json", "metadata.json", "model.weights.h5"}), "keras", input);
}
