#pragma once

#include "convert/backend.h"

// Cuts a model down to what a backend has a place for, and says what is lost.
namespace graphmill {

/// Before any pass: keeps only the default function, unless the backend holds named ones.
void fit_functions(Model& model, const Backend& backend, const Context& context);

/// After all passes: moves typed ports to the metadata, unless the backend holds them.
void fit_ports(Model& model, const Backend& backend, const Log& log);

}  // namespace graphmill
