#pragma once

#include "backends/python/members.h"

namespace graphmill::python {

/// Finds the statements that pass a value through all the items of a list in turn, and makes one call or a loop of
/// them.
///
///   a = self.layers[0](x)        =>  b = self.layers(x)
///   b = self.layers[1](a)
///
///   a = self.layers[0](x, mask)  =>  b = x
///   b = self.layers[1](a, mask)      for layer in self.layers:
///                                        b = layer(b, mask)
void reroll(Statements& statements, Members& members, Variables& variables);

}  // namespace graphmill::python
