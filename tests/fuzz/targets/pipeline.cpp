#include "fuzz/fuzzing.h"

void graphmill::fuzz(std::string_view input) {
  static const Program model = load(registry(), {GRAPHMILL_EXAMPLES "/digits.onnx"}, {});
  const Path file = write_files(input, {"pipeline.json", "base.json"}) / "pipeline.json";
  convert_with_checks(clone(model), {.to = "mil", .pipeline = file});
}
