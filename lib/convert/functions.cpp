#include "convert/functions.h"

#include "import/input_shapes.h"
#include "ir/cloner.h"
#include "support/text.h"

namespace graphmill {

FunctionRequest FunctionRequest::parse(const std::string& word) {
  if (!contains(word, '=')) return {word};
  const std::vector<std::string_view> parts = split_text(word, ':');
  const std::size_t equals = std::min(parts[0].find('='), parts[0].size());
  FunctionRequest request{std::string(parts[0].substr(0, equals)),
                          parts[0].substr(std::min(equals + 1, parts[0].size()))};
  std::string dim;  // whose name may itself hold a colon
  for (const std::string_view part : sublist(parts, 1)) {
    dim += part;
    if (contains(part, '=')) request.dims.push_back(std::exchange(dim, ""));
    if (!dim.empty()) dim += ':';
  }
  if (request.name.empty() || !dim.empty() || !request.defines())
    fail_usage("--function {}: expected NAME, NAME:DIM=SIZES or NAME=FILE", printable(word));
  return request;
}

bool defines_functions(const Texts& words) {
  return std::ranges::any_of(map(words, FunctionRequest::parse), &FunctionRequest::defines);
}

Program specialised(const Model& model, const FunctionRequest& request) {
  const auto named = std::ranges::find(model.functions, request.name, &Program::name);
  const Program& source = named == model.functions.end() ? model.functions.at(0) : *named;
  return at("--function " + printable(request.name), [&] {
    InputShapes shapes(request.dims, {});
    Cloner cloner(source, Builder::Folding::On);
    cloner.program().name = request.name;
    for (const Value* input : source.inputs()) {
      Value& narrowed = shapes.add_input(cloner.program(), input->name, input->type().without_local_dims());
      cloner.bind(*input, cloner.builder().use(&narrowed));
    }
    shapes.check_all_used();
    cloner.copy(source.body());
    return cloner.finish(source.outputs());
  });
}

}  // namespace graphmill
