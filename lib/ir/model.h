#pragma once

#include <span>
#include <vector>

#include "ir/program.h"

namespace graphmill {

/// Named functions, the default one first. They cannot call one another. Constants that are equal are stored once, and
/// functions share the states that have the same name.
struct Model {
  Model() = default;
  Model(Program only) { functions.push_back(std::move(only)); }
  /// The default function.
  operator Program() && { return std::move(functions.at(0)); }

  std::vector<Program> functions;
};

/// A model, or a lone program seen as one.
struct ModelView : std::span<const Program> {
  ModelView(const Model& model) : span(model.functions) {}
  ModelView(const Program& only) : span(&only, 1) {}

  /// Whether it is anything but one function of the usual name, which any format can hold.
  bool has_named_functions() const { return size() > 1 || front().name != main_function; }
  /// Whether it is one such function, of arrays alone.
  bool is_plain() const { return !has_named_functions() && front().ports.empty(); }
  /// That of the default function.
  const Metadata& metadata() const { return front().metadata; }
  std::size_t op_count() const;
};

/// Runs `work`, and names the function in any error from it, unless the model is nothing more.
template <class Work>
decltype(auto) in_function(ModelView model, const Program& function, const Work& work) {
  return model.has_named_functions() ? at([&] { return function.place(); }, work) : work();
}

}  // namespace graphmill
