#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "formats/json/writer.h"
#include "pipeline/catalogue.h"
#include "pipeline/pass.h"

namespace graphmill {

enum class Stage : std::uint8_t { Frontend, Main, Backend };
inline constexpr std::array all_stages{Stage::Frontend, Stage::Main, Stage::Backend};

/// A pass, by the name that a user gave and the place where they gave it.
struct PassRef {
  struct Option {
    std::string key;
    Attribute value;
    std::string place;
  };

  PassRef(std::string name, std::string place = {}) : name(std::move(name)), place(std::move(place)) {}
  PassRef(const char* name) : name(name) {}

  std::string name;
  std::string place;            // empty for what is built in
  std::vector<Option> options;  // for this one step
};
using Mention = PassRef;  // as released

/// A pipeline as it was asked for: by a name, a file or flags. Nothing in it is checked until it is resolved.
struct Recipe {
  using Passes = std::vector<PassRef>;
  struct Insertion {
    PassRef pass;
    PassRef anchor;
    bool is_after = true;
    std::optional<Stage> stage;  // else wherever the anchor is
  };
  /// It holds wherever the pass runs, but yields to a step's own unless it is a flag.
  struct Option {
    PassRef pass;
    std::string key;
    Attribute value;
    bool is_flag = false;
  };
  /// A user's edit of the model, which runs before all stages.
  struct Rule {
    Pass pass;
    Json source;
  };

  std::string name;
  std::string description;
  Passes passes;
  std::vector<Insertion> insertions;
  std::vector<Option> options;  // the later wins
  Passes skips;
  std::optional<Passes> frontend;  // in place of the frontend's own
  std::optional<Passes> backend;
  std::vector<Rule> rules;
  std::vector<Path> files;  // that it was read from
  Path calibration;         // a file of what passes once learned from data
};

}  // namespace graphmill
