#include "convert/load.h"

#include <map>

#include "rewrite/sweep.h"

namespace graphmill {
namespace {

/// Makes the named values the outputs, and drops the ops and inputs that they do not need.
void cut(Program& program, const Texts& names) {
  std::map<std::string, Value*> values;
  const auto note = [&](const Values& all) {
    for (Value* value : all) {
      if (!value->name.empty()) values.try_emplace(value->name, value);
    }
  };
  for (const auto& [name, value] : program.outputs()) values.try_emplace(name, value);
  note(program.inputs());
  for (const Op& op : program.body()) note(op.results());
  note(program.constants());

  program.set_outputs(map(names, [&](const std::string& name) {
    if (values.contains(name)) return Program::Output{name, values.at(name)};
    fail_usage("--output: {}", unknown_name("value", name, map(values, [](const auto& entry) { return entry.first; })));
  }));
  remove_dead_code(program);
  program.body().remove_inputs([](const Value& input) { return !input.is_used(); });
}

}  // namespace

const Frontend& frontend_for(const Registry& registry, const Source& source, const Log& log) {
  if (!source.from.empty()) return registry.frontends.get(source.from, log);
  constexpr int head_bytes = 1 << 16;
  const std::string head = is_directory(source.model) ? "" : InputFile(source.model).text(0, head_bytes);
  for (const Frontend& frontend : registry.frontends.items()) {
    if (frontend.recognises(source.model, head)) return frontend;
  }
  return registry.frontends.items().at(0);
}

Program load(const Registry& registry, const Source& source, const Log& log) {
  return load(frontend_for(registry, source, log), source, {registry.ops, log, Settings(registry.all_flags())});
}

Program load(const Frontend& frontend, const Source& source, const Context& context, std::vector<Path>* side_files) {
  InputShapes shapes(source.dims, source.inputs);
  Context noting = context;
  if (side_files) noting.note_side_file = [&](const Path& file) { side_files->push_back(file); };
  Program program = in_model(source.model, [&] { return frontend.load(source.model, shapes, noting); });
  shapes.check_all_used();
  if (!source.outputs.empty()) cut(program, source.outputs);
  program.collect_garbage();
  return program;
}

}  // namespace graphmill
