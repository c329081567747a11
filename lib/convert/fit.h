#pragma once

#include "convert/backend.h"

// Cuts a model down to what a backend has a place for, and says what is lost.
namespace graphmill {

/// Before any pass: keeps only the default function, unless the backend holds named ones. Functions that
/// `are_requested` by flags are refused, and not dropped.
void fit_functions(Model& model, const Backend& backend, const Context& context, bool are_requested = false);

/// After all passes: moves typed ports to the metadata, unless the backend holds them.
void fit_ports(Model& model, const Backend& backend, const Log& log);

}  // namespace graphmill
