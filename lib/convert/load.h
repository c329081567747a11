#pragma once

#include <string>

#include "convert/registry.h"

namespace graphmill {

/// A model, and how to take it.
struct Source {
  Path model;
  std::string from;  // by default, what the file is
  Texts dims;        // see InputShapes
  Texts inputs;
  Texts outputs;       // values at which to cut the model
  Texts functions;     // those to read or to make (see FunctionRequest); by default all
  Attributes flags;    // of its frontend
  Texts ranges;        // NAME=LOW..HIGH: the values of inputs
  Texts fed_inputs;    // those that the user has data for, so that one with a default stays an input
  Texts states;        // INPUT=OUTPUT
  Texts default_dims;  // as `dims`, but the model need not have them
};

/// Runs `work`, and names the model in any error about it that does not already start with its path.
template <class Work>
decltype(auto) in_model(const Path& model, const Work& work) {
  try {
    return work();
  } catch (Error& error) {
    const bool is_placed = std::string_view(error.what()).starts_with(model.string());
    if (!is_placed && error.status() == ExitStatus::BadModel) error.add_place(model.string());
    throw;
  }
}

const Frontend& frontend_for(const Registry& registry, const Source& source, const Log& log);

/// Is told of the model and of each side file, before they are read.
using OnRead = std::function<void(const Path&)>;

/// The model as imported, before any pass.
Model load_model(const Registry& registry, const Source& source, const Log& log, const OnRead& on_read = {});
Model load_model(const Registry& registry, const Source& source, const ImportContext& context);
/// For a source whose functions all come from its one file.
Model load_model(const Frontend& frontend, const Source& source, const ImportContext& context);

/// The same for one function alone: the one that `source` names, or else the default.
Program load(const Registry& registry, const Source& source, const Log& log, const OnRead& on_read = {});
Program load(const Frontend& frontend, const Source& source, const Context& context,
             std::vector<Path>* side_files = nullptr);

}  // namespace graphmill
