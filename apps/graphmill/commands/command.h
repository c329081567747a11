#pragma once

#include <functional>
#include <string>
#include <variant>
#include <vector>

#include "apps/graphmill/commands/console.h"
#include "convert/load.h"
#include "formats/json/writer.h"

namespace graphmill {

/// A subcommand, as data, so that only command_line.cpp pays for the parser's header.
struct Command {
  struct Argument {
    using Receiver = std::function<void(const std::string&)>;

    void receive(const std::string& word) const;
    bool repeats() const { return std::holds_alternative<Texts*>(target) || std::holds_alternative<Receiver>(target); }

    std::string names;  // "model" for a positional one, or "-o,--output"
    std::string value;  // what the help calls it; empty for a switch
    std::string help;
    /// A list may be repeated, and so may a receiver.
    std::variant<bool*, std::string*, Path*, Texts*, Receiver> target;
    bool is_required = false;
  };
  using Arguments = std::vector<Argument>;

  std::string name;
  std::string summary;
  Arguments arguments;
  Texts examples;
  /// It owns what the arguments point to.
  std::function<ExitStatus(Console&)> run;
};

/// The model, `--from`, `--dim`, `--input` and `--output`.
Command::Arguments source_arguments(Source& source);

void write_report(const Path& path, const Json& report);

Command convert_command(const Registry& registry);
Command run_command(const Registry& registry);
Command verify_command(const Registry& registry);
Command inspect_command(const Registry& registry);
Command batch_command(const Registry& registry);
Command list_command(const Registry& registry);

}  // namespace graphmill
