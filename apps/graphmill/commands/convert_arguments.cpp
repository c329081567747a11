#include "apps/graphmill/commands/convert_arguments.h"

namespace graphmill {
namespace {

std::string value_name(const Setting& flag) {
  if (flag.fallback.get_if<bool>()) return "";
  if (!flag.choices.empty()) return fmt::format("{}", fmt::join(flag.choices, "|"));
  return flag.fallback.get_if<int64_t>() || flag.fallback.get_if<double>() ? "NUMBER" : "VALUE";
}

}  // namespace

Command::Argument flag_argument(const Setting& flag, Attributes& given) {
  const auto receive = [&given, name = flag.name,
                        repeats = flag.fallback.get_if<Texts>() != nullptr](const std::string& word) {
    const Attribute* earlier = find_attribute(given, name);
    given =
        updated(given, {{name, repeats ? Attribute(joined(earlier ? earlier->get<Texts>() : Texts(), {word})) : word}});
  };
  return {"--" + flag.name, value_name(flag), flag.description, receive};
}

Command::Arguments request_arguments(const Registry& registry, Request& request) {
  Command::Arguments arguments =
      joined(source_arguments(request.source),
             {
                 {"--to", "NAME", "The format to write; by default what -o ends in, else program", &request.to},
                 {"-o", "PATH", "Where to write; by default the model's name, in the current folder", &request.output},
                 {"--force", "", "Replace an input, a folder that is not ours, or an edited package", &request.force},
                 {"--pipeline", "NAME|FILE", "The passes to run (graphmill list pipelines)", &request.pipeline},
                 {"--skip-pass", "PASS", "Skip a pass in every stage", &request.skip_passes},
                 {"--pass-option", "PASS.KEY=VALUE", "Set an option wherever that pass runs", &request.pass_options},
                 {"--check-passes", "", "Check the program after each pass", &request.check_passes},
                 {"--dump-ir", "DIR", "Write the program as text after each pass that changes it", &request.dump_ir},
             });
  for (const Setting& flag : registry.all_flags()) arguments.push_back(flag_argument(flag, request.flags));
  return arguments;
}

}  // namespace graphmill
