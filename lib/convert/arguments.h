#pragma once

#include <functional>
#include <string>
#include <variant>
#include <vector>

#include "convert/request.h"

// How words fill a request: those of a command line, and those of a manifest.
namespace graphmill {

struct Argument {
  using Receiver = std::function<void(const std::string&)>;

  void receive(const std::string& word) const;
  /// Whether several values add up, and do not replace one another.
  bool repeats() const { return std::holds_alternative<Texts*>(target) || receives_a_list; }

  std::string names;  // "model" for a positional one, or "-o,--output"
  std::string value;  // what the help calls it; empty for a switch
  std::string help;
  std::variant<bool*, std::string*, Path*, Texts*, Receiver> target;
  bool is_required = false;
  bool receives_a_list = false;
};
using Arguments = std::vector<Argument>;

/// The model first, and then how to read it.
Arguments source_arguments(const Registry& registry, Source& source);

/// The argument that puts a flag's value into `given`.
Argument flag_argument(const Setting& flag, Attributes& given);

/// The arguments that fill a request, the model first, with every registered flag.
Arguments request_arguments(const Registry& registry, Request& request);

}  // namespace graphmill
