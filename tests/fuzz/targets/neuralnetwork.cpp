#include "fuzz/fuzzing.h"

void graphmill::fuzz(std::string_view input) {
  load_and_convert(write_files(input, {"model.mlmodel"}) / "model.mlmodel", "neuralnetwork", input);
}

extern "C" std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size, std::size_t capacity,
                                               unsigned seed) {
  return graphmill::mutate_protobuf(data, size, capacity, seed);
}
