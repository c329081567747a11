#include "convert/arguments.h"

namespace graphmill {
namespace {

std::string value_name(const Setting& flag) {
  if (flag.fallback.get_if<bool>()) return "";
  if (!flag.choices.empty()) return fmt::format("{}", fmt::join(flag.choices, "|"));
  return flag.fallback.get_if<int64_t>() || flag.fallback.get_if<double>() ? "NUMBER" : "VALUE";
}

}  // namespace

void Argument::receive(const std::string& word) const {
  const auto store = [&]<class Target>(const Target& place) {
    if constexpr (std::is_same_v<Target, bool*>) {
      *place = word != "false";
    } else if constexpr (std::is_same_v<Target, Texts*>) {
      place->push_back(word);
    } else if constexpr (std::is_pointer_v<Target>) {
      *place = word;
    } else {
      place(word);
    }
  };
  std::visit(store, target);
}

Arguments source_arguments(const Registry& registry, Source& source) {
  Arguments arguments{
      {"model", "MODEL", "The model to read", &source.model, true},
      {"--from", "NAME", "Its format; by default what the file is", &source.from},
      {"--dim", "NAME=SIZES",
       "Fix a named dimension (batch=1), or give it a range (1..512) or a list (64,128); @128 after either is the "
       "default",
       &source.dims},
      {"--input", "NAME=SHAPE",
       "The same for each axis of an input: image=1,3,224..512,224|256. TorchScript takes a type too: ids=1,8:int64",
       &source.inputs},
      {"--range", "NAME=LOW..HIGH", "Promise that the values of an input lie within this range", &source.ranges},
      {"--output", "NAME", "Cut the model at this value, and make it an output", &source.outputs},
      {"--function", "NAME[=FILE][:DIM=SIZES]",
       "Take this function of a model that has several, or make one: at some sizes, or of another file",
       &source.functions},
      {"--state", "INPUT=OUTPUT", "Keep an output between calls as this input; * stands for the same text in both",
       &source.states},
  };
  for (const Setting& flag : registry.frontend_flags()) {
    if (std::ranges::count(arguments, "--" + flag.name, &Argument::names) == 0)
      arguments.push_back(flag_argument(flag, source.flags));
  }
  return arguments;
}

Argument flag_argument(const Setting& flag, Attributes& given) {
  const bool repeats = flag.fallback.get_if<Texts>() != nullptr;
  const auto receive = [&given, name = flag.name, repeats](const std::string& word) {
    const Attribute* earlier = find_attribute(given, name);
    given =
        updated(given, {{name, repeats ? Attribute(joined(earlier ? earlier->get<Texts>() : Texts(), {word})) : word}});
  };
  return {"--" + flag.name, value_name(flag), flag.description, receive, false, repeats};
}

Arguments request_arguments(const Registry& registry, Request& request) {
  Arguments arguments = joined(
      source_arguments(registry, request.source),
      {
          {"--to", "NAME", "The format to write; by default what -o ends in, else program", &request.to},
          {"-o", "PATH", "Where to write; by default the model's name, in the current folder", &request.output},
          {"--force", "", "Replace an input, a folder that is not ours, or an edited package", &request.force},
          {"--pipeline", "NAME|FILE", "The passes to run (graphmill list pipelines)", &request.pipeline},
          {"--save-pipeline", "FILE", "Write a pipeline file that gives the same bytes without the --calibrate data",
           &request.saved_pipeline},
          {"--skip-pass", "PASS", "Skip a pass in every stage", &request.skip_passes},
          {"--pass-option", "PASS.KEY=VALUE", "Set an option wherever that pass runs", &request.pass_options},
          {"--check-passes", "", "Check the program after each pass", &request.check_passes},
          {"--dump-ir", "DIR", "Write the program as text after each pass that changes it", &request.dump_ir},
          {"--report", "FILE", "Write what was done as JSON", &request.report},
      });
  for (const Setting& flag : registry.all_flags()) {
    if (std::ranges::count(arguments, "--" + flag.name, &Argument::names) == 0)
      arguments.push_back(flag_argument(flag, request.flags));
  }
  return arguments;
}

}  // namespace graphmill
