#include "fuzz/fuzzing.h"

void graphmill::fuzz(std::string_view input) {
  const Texts files{"saved_model.pb", "variables/variables.index", "variables/variables.data-00000-of-00001"};
  load_and_convert(write_files(input, files), "tensorflow2", input);
}

extern "C" std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size, std::size_t capacity,
                                               unsigned seed) {
  return graphmill::mutate_protobuf(data, size, capacity, seed);
}
