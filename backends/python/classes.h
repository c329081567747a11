#pragma once

#include "backends/python/emitter.h"

namespace graphmill::python {

/// The source of a class for each kind of module, with `Model` last. No class or variable takes a name from `names`.
Code print_classes(Emitter& emitter, UniqueNames names);

}  // namespace graphmill::python
