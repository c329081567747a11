#include "fuzz/fuzzing.h"

void graphmill::fuzz(std::string_view input) {
  const Texts files{"Data/com.apple.CoreML/model.mlmodel", "Data/com.apple.CoreML/weights/weight.bin", "Manifest.json"};
  load_and_convert(write_files(input, files), "program", input);
}

extern "C" std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size, std::size_t capacity,
                                               unsigned seed) {
  return graphmill::mutate_protobuf(data, size, capacity, seed);
}
