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
  bool repeats() const { return std::holds_alternative<Texts*>(target) || std::holds_alternative<Receiver>(target); }

  std::string names;  // "model" for a positional one, or "-o,--output"
  std::string value;  // what the help calls it; empty for a switch
  std::string help;
  /// A list may be repeated, and so may a receiver.
  std::variant<bool*, std::string*, Path*, Texts*, Receiver> target;
  bool is_required = false;
};
using Arguments = std::vector<Argument>;

/// The model, `--from`, `--dim`, `--input` and `--output`.
Arguments source_arguments(Source& source);

/// The argument that puts a flag's value into `given`.
Argument flag_argument(const Setting& flag, Attributes& given);

/// The arguments that fill a request, the model first, with every registered flag.
Arguments request_arguments(const Registry& registry, Request& request);

}  // namespace graphmill
