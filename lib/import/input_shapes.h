#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "ir/program.h"

namespace graphmill {

/// What `--dim` and `--input` say. Frontends add their inputs through it, so that they import with all that is known.
class InputShapes {
 public:
  InputShapes() = default;
  /// `dims`: `NAME=8`, `NAME=1..512` or `NAME=64,128`. `inputs`: `NAME=1,3,224..512,224|256`.
  InputShapes(const Texts& dims, const Texts& inputs);

  /// Adds an input of the declared type, narrowed by the flags. A declared size is a constant, a symbol or unknown.
  Value& add_input(Program& program, const std::string& name, const Type& declared);

  /// After loading: a flag that named nothing is a usage error.
  void check_all_used() const;

 private:
  Dim narrowed(const Dim& declared, const std::string& fallback_name, const Symbol* asked);

  std::map<std::string, Symbol> dims_;
  std::map<std::string, std::vector<Symbol>> inputs_;
  std::map<std::string, Dim> seen_dims_;
  std::set<std::string> seen_inputs_;
};

}  // namespace graphmill
