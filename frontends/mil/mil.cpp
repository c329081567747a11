#include "convert/frontend.h"

#include "formats/tensors/safetensors.h"
#include "formats/text/text_file.h"
#include "ir/text/parser.h"

namespace graphmill {
namespace {

Model load(const Path& model, InputShapes& shapes, const ImportContext& context) {
  const Path weights_file = Path(model) += ".safetensors";
  std::optional<NamedConstants> weights;
  const auto fetch = [&](const std::string& key, const Type&) {
    if (!weights) {
      context.note_side_file(side_file_of(model, weights_file.filename().string()));
      weights = read_safetensors(weights_file);
    }
    require(weights->contains(key), "{} has no tensor {}", weights_file.string(), quote(key));
    return weights->at(key);
  };
  const auto add_input = [&](Program& program, const std::string& name, const Type& type) -> Value& {
    return shapes.add_input(program, name, type);
  };
  return parse_model({read_text_file(model), model.string(), context.ops, fetch, add_input, context.wants});
}

}  // namespace

Frontend mil_frontend() {
  return {
      .name = "mil",
      .description = "graphmill's own text form",
      .recognises =
          [](const Path& model, std::string_view head) {
            return head.starts_with("mil ") || lower_case(model.extension().string()) == ".mil";
          },
      .load = load,
  };
}

}  // namespace graphmill
