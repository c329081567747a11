#pragma once

#include <functional>
#include <string>

#include "apps/graphmill/commands/console.h"
#include "convert/arguments.h"

namespace graphmill {

/// A subcommand, as data, so that only command_line.cpp pays for the parser's header.
struct Command {
  using Argument = graphmill::Argument;
  using Arguments = graphmill::Arguments;

  std::string name;
  std::string summary;
  Arguments arguments;
  Texts examples;
  /// It owns what the arguments point to.
  std::function<ExitStatus(Console&)> run;
  /// Only graphmill itself calls it.
  bool is_hidden = false;
};

Command convert_command(const Registry& registry);
Command run_command(const Registry& registry);
Command verify_command(const Registry& registry);
Command inspect_command(const Registry& registry);
Command batch_command(const Registry& registry);
Command batch_job_command(const Registry& registry);
Command list_command(const Registry& registry);

}  // namespace graphmill
