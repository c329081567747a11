#include "convert/load.h"

#include <map>
#include <ranges>

#include "convert/functions.h"
#include "convert/states.h"
#include "formats/json/port_metadata.h"
#include "import/input_ranges.h"
#include "ir/verifier.h"
#include "rewrite/interface.h"
#include "rewrite/sweep.h"
#include "rewrite/transposed_twins.h"
#include "support/parallel.h"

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
  prune_ports(program);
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

/// Finds the frontend for a file.
using FrontendFor = std::function<const Frontend&(const Source&)>;

/// Reads each file once, and makes of it the functions that `source` asks for.
Model make_functions(const FrontendFor& frontend, const Source& source, InputShapes& shapes, ImportContext context) {
  context.wants = [](const std::string&) { return true; };
  std::map<Path, Model> files;
  const std::vector<FunctionRequest> requests = map(source.functions, FunctionRequest::parse);
  for (const FunctionRequest& request : requests) {
    Source file = source;
    file.functions.clear();
    if (!request.file.empty()) file = {.model = request.file, .outputs = source.outputs};
    if (!files.contains(file.model)) {
      if (file.model != source.model) context.note_side_file(file.model);
      files[file.model] = in_model(file.model, [&] { return read_functions(frontend(file), file, shapes, context); });
      std::ranges::for_each(files[file.model].functions, derive_transposed_twins);
    }
    if (std::ranges::count(requests, request.name, &FunctionRequest::name) > 1)
      fail_usage("--function: {} is given twice", quote(request.name));
  }
  if (!files.contains(source.model))
    fail_usage("--function: none is made of {}; give it a name too, as in --function main", source.model.string());
  Model model;
  model.functions.resize(requests.size());
  parallel_for(std::ssize(requests), [&](int64_t i) {
    model.functions[i] = specialised(files.at(requests[i].file.empty() ? source.model : requests[i].file), requests[i]);
  });
  return model;
}

Model read_model(const FrontendFor& frontend, const Source& source, const ImportContext& context) {
  InputShapes shapes(source.dims, source.inputs, source.fed_inputs);
  shapes.add_default_dims(source.default_dims);
  return in_model(source.model, [&] {
    Model model = defines_functions(source.functions) ? make_functions(frontend, source, shapes, context)
                                                      : read_functions(frontend(source), source, shapes, context);
    shapes.check_all_used();
    for (Program& function : model.functions) take_ports_from_metadata(function);
    pair_states(model, source.states);
    check_ports(model);
    assume_ranges(model, source.ranges);
    for (Program& function : model.functions) {
      if (!source.outputs.empty()) in_function(model, function, [&] { cut(function, source.outputs); });
      function.collect_garbage();
    }
    return model;
  });
}

/// Calls `read` with the context for a command that does not convert.
template <class Read>
Model with_context(const Registry& registry, const Source& source, const Log& log, const OnRead& on_read,
                   const Read& read) {
  Settings flags(registry.all_flags());
  for (const auto& [name, value] : source.flags) flags.set(name, value);
  ImportContext context{registry.ops, log, flags};
  if (on_read) (context.note_side_file = on_read)(source.model);
  return read(context);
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
  return with_context(registry, source, log, on_read,
                      [&](const ImportContext& context) { return load_model(registry, source, context); });
}

Model load_model(const Registry& registry, const Source& source, const ImportContext& context) {
  const Frontend& own = frontend_for(registry, source, context.log);
  const auto frontend = [&](const Source& file) -> const Frontend& {
    return file.model == source.model ? own : frontend_for(registry, file, context.log);
  };
  return read_model(frontend, source, context);
}

Model load_model(const Frontend& frontend, const Source& source, const ImportContext& context) {
  return read_model([&](const Source&) -> const Frontend& { return frontend; }, source, context);
}

Program load(const Registry& registry, const Source& source, const Log& log, const OnRead& on_read) {
  return with_context(registry, source, log, on_read, [&](const ImportContext& context) {
    return load_model(registry, source, first_function_only(context, source));
  });
}

Program load(const Frontend& frontend, const Source& source, const Context& context, std::vector<Path>* side_files) {
  ImportContext import{context.ops, context.log, context.flags};
  if (side_files) import.note_side_file = [&](const Path& file) { side_files->push_back(file); };
  return load_model(frontend, source, first_function_only(import, source));
}

}  // namespace graphmill
