#include "apps/graphmill/commands/command_line.h"

#include <CLI/CLI.hpp>

#include "support/version.h"

namespace graphmill {
namespace {

void add_argument(CLI::App& app, const Command::Argument& argument) {
  CLI::Option* option = argument.value.empty()
                            ? app.add_flag(argument.names)->description(argument.help)
                            : app.add_option(argument.names)->description(argument.help)->type_name(argument.value);
  const bool is_positional = !argument.names.starts_with('-');
  option->multi_option_policy(is_positional ? CLI::MultiOptionPolicy::TakeLast : CLI::MultiOptionPolicy::TakeAll);
  option->each([argument](const std::string& word) { argument.receive(word); })->required(argument.is_required);
}

/// The last value wins, so that a script can override its own defaults.
void warn_of_overridden(const CLI::App& app, const Command& command, const Log& log) {
  for (const Command::Argument& argument : command.arguments) {
    const Texts& words = app.get_option(argument.names.substr(0, argument.names.find(',')))->results();
    if (argument.repeats() || words.empty() || words.front() == words.back()) continue;
    log.warn("{} takes one value, so {} is ignored and {} counts", argument.names, quote(words.front()),
             quote(words.back()));
  }
}

std::string examples_text(const Texts& examples) {
  return fmt::format("Examples:\n  graphmill {}", fmt::join(examples, "\n  graphmill "));
}

ExitStatus parse_and_run(const std::vector<Command>& commands, int count, const char* const* words) {
  CLI::App app("Converts models from PyTorch, ONNX, TensorFlow and Core ML to Core ML, ONNX or Python code.",
               "graphmill");
  app.set_version_flag("--version", fmt::format("graphmill {}", version()));
  app.require_subcommand(1);
  app.get_formatter()->enable_footer_formatting(false);
  std::vector<Command> listed = commands;
  std::erase_if(listed, std::mem_fn(&Command::is_hidden));
  app.footer(examples_text(map(listed, [](const Command& command) { return command.examples[0]; })) +
             "\n\nExit status: 0 done, 1 the model is broken or unsupported, 2 wrong usage, 3 results differ.");
  bool is_quiet = false;
  bool is_verbose = false;
  bool has_progress_lines = false;
  const Command::Arguments common{
      {"-q,--quiet", "", "Log only warnings and errors", &is_quiet},
      {"-v,--verbose", "", "Log details too", &is_verbose},
      {"--progress-lines", "", "Log progress as lines, for another program to show", &has_progress_lines}};
  for (const Command& command : commands) {
    CLI::App& subcommand = *app.add_subcommand(command.name, command.summary)->footer(examples_text(command.examples));
    if (command.is_hidden) subcommand.group("");
    for (const Command::Argument& argument : joined(command.arguments, common)) add_argument(subcommand, argument);
  }

  if (count > 1 && words[1][0] != '-' && !contains(map(commands, std::mem_fn(&Command::name)), words[1]))
    fail_usage("{}", unknown_name("command", words[1], map(listed, std::mem_fn(&Command::name))));
  try {
    app.parse(count, words);
  } catch (const CLI::Success& request) {
    app.exit(request);
    return ExitStatus::Done;
  } catch (const CLI::ParseError& error) {
    fail_usage("{}; see --help", error.what());
  }
  const Command& chosen = *std::ranges::find(commands, app.get_subcommands()[0]->get_name(), &Command::name);
  Console console(is_quiet     ? Log::Level::Warning
                  : is_verbose ? Log::Level::Detail
                               : Log::Level::Info,
                  has_progress_lines);
  warn_of_overridden(*app.get_subcommands()[0], chosen, console.log());
  return chosen.run(console);
}

}  // namespace

ExitStatus run_command_line(const std::vector<Command>& commands, int count, const char* const* words) {
  const auto report = [](std::string_view cause) { Log::to_standard_error(Log::Level::Info).info("error: {}", cause); };
  try {
    return parse_and_run(commands, count, words);
  } catch (const Error& error) {
    report(error.what());
    return error.status();
  } catch (const std::bad_alloc&) {
    report("out of memory");
  } catch (const std::system_error& error) {
    report(error.what());
  } catch (const std::exception& error) {
    report(fmt::format("a fault in graphmill itself; please report it with the model: {}", error.what()));
  }
  return ExitStatus::BadModel;
}

}  // namespace graphmill
