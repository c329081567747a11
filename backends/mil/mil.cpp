#include "convert/backend.h"

#include "formats/tensors/safetensors.h"
#include "ir/text/printer.h"

namespace graphmill {
namespace {

void write(ModelView model, const Path& output, const Context&) {
  NamedConstants weights;
  write_file(output,
             print_model(model, [&](const std::string& key, const Constant& weight) { weights.emplace(key, weight); }));
  if (!weights.empty()) write_safetensors(Path(output) += ".safetensors", weights);
}

}  // namespace

Backend mil_backend() {
  return {.name = "mil",
          .description = "graphmill's own text form",
          .extension = ".mil",
          .write = write,
          .write_model = write,
          .side_files = [](const Path& output) { return std::vector{Path(output) += ".safetensors"}; }};
}

}  // namespace graphmill
