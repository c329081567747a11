#include "convert/load.h"

#include <map>
#include <ranges>

#include "formats/json/port_metadata.h"
#include "import/input_ranges.h"
#include "ir/verifier.h"
#include "rewrite/sweep.h"

namespace graphmill {
namespace {

/// Forgets the types of the ports that a function no longer has.
void prune_ports(Program& program, const Texts& outputs) {
  const Texts inputs = map(program.inputs(), std::mem_fn(&Value::name));
  Ports& ports = program.ports;
  std::erase_if(ports.images, [&](const auto& image) { return !contains(inputs, image.first); });
  std::erase_if(ports.classifiers, [&](const auto& classifier) { return !contains(outputs, classifier.first); });
  std::erase_if(ports.states,
                [&](const State& state) { return !contains(inputs, state.input) || !contains(outputs, state.output); });
}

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
  prune_ports(program, names);
}

/// The functions that `source` names, in its order, or else all that `context` wants.
Model read_functions(const Frontend& frontend, const Source& source, InputShapes& shapes, ImportContext context) {
  Texts known;
  if (!source.functions.empty()) {
    context.wants = [&](const std::string& name) { return contains(source.functions, known.emplace_back(name)); };
  }
  // A frontend that imports only what the outputs need declares their flag, and is then told of them.
  Settings flags = context.flags;
  if (!source.outputs.empty() && std::ranges::count(frontend.flags, "output", &Setting::name) > 0)
    flags.set("output", source.outputs);
  Model model =
      frontend.load(source.model, shapes, {context.ops, context.log, flags, context.note_side_file, context.wants});
  if (known.empty()) known = map(model.functions, std::mem_fn(&Program::name));
  for (const std::string& name : source.functions | std::views::reverse) {
    const auto found = std::ranges::find(model.functions, name, &Program::name);
    if (found == model.functions.end()) fail_usage("--function: {}", unknown_name("function", name, known));
    std::rotate(model.functions.begin(), found, found + 1);
  }
  return model;
}

ImportContext first_function_only(ImportContext context, const Source& source) {
  if (source.functions.size() > 1) fail_usage("--function: give only one here");
  context.wants = [is_first = true](const std::string&) mutable { return std::exchange(is_first, false); };
  return context;
}

/// Calls `read` with the frontend and the context for a command that does not convert.
template <class Read>
Model with_frontend(const Registry& registry, const Source& source, const Log& log, const OnRead& on_read,
                    const Read& read) {
  Settings flags(registry.all_flags());
  for (const auto& [name, value] : source.flags) flags.set(name, value);
  ImportContext context{registry.ops, log, flags};
  if (on_read) (context.note_side_file = on_read)(source.model);
  return read(frontend_for(registry, source, log), context);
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

Model load_model(const Registry& registry, const Source& source, const Log& log, const OnRead& on_read) {
  return with_frontend(registry, source, log, on_read, [&](const Frontend& frontend, const ImportContext& context) {
    return load_model(frontend, source, context);
  });
}

Model load_model(const Frontend& frontend, const Source& source, const ImportContext& context) {
  InputShapes shapes(source.dims, source.inputs, source.fed_inputs);
  return in_model(source.model, [&] {
    Model model = read_functions(frontend, source, shapes, context);
    shapes.check_all_used();
    for (Program& function : model.functions) take_ports_from_metadata(function);
    check_ports(model);
    assume_ranges(model, source.ranges);
    for (Program& function : model.functions) {
      if (!source.outputs.empty()) in_function(model, function, [&] { cut(function, source.outputs); });
      function.collect_garbage();
    }
    return model;
  });
}

Program load(const Registry& registry, const Source& source, const Log& log, const OnRead& on_read) {
  return with_frontend(registry, source, log, on_read, [&](const Frontend& frontend, const ImportContext& context) {
    return load_model(frontend, source, first_function_only(context, source));
  });
}

Program load(const Frontend& frontend, const Source& source, const Context& context, std::vector<Path>* side_files) {
  ImportContext import{context.ops, context.log, context.flags};
  if (side_files) import.note_side_file = [&](const Path& file) { side_files->push_back(file); };
  return load_model(frontend, source, first_function_only(import, source));
}

}  // namespace graphmill
