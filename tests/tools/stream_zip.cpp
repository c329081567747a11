// stream_zip ARCHIVE OUTPUT: takes each entry as float32 weights, and writes them all as float16. For the benchmark.

#include "formats/binary/zip.h"
#include "support/error.h"
#include "tensor/deferred.h"
#include "tensor/stream.h"

int main(int argc, char** argv) try {
  using namespace graphmill;
  require(argc == 3, "usage: stream_zip ARCHIVE OUTPUT");
  std::vector<Placement> placements;
  std::uint64_t end = 0;
  for (const ZipEntry& entry : read_zip(InputFile::open(argv[1]))) {
    const Constant weight = entry.elements(DType::Float32, {static_cast<int64_t>(entry.size / sizeof(float))});
    placements.push_back({deferred::cast(weight, DType::Float16), end});
    end += placements.back().constant.packed_size();
  }
  const OutputFile output(argv[2]);
  output.reserve(end);
  stream_constants(placements, output);
} catch (const graphmill::Error& error) {
  fmt::print(stderr, "error: {}\n", error.what());
  return 1;
}
