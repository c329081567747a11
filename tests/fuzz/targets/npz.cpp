#include "formats/tensors/npz.h"
#include "fuzz/fuzzing.h"

void graphmill::fuzz(std::string_view input) { read_npz(write_files(input, {"data.npz"}) / "data.npz"); }
