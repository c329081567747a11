#pragma once

#include <functional>
#include <string>

#include "ir/rewriter.h"
#include "lower/objection.h"

namespace graphmill {

/// What a backend can write.
struct Legality {
  /// As in "2 ops cannot be written as program".
  std::string target;
  /// Why an op cannot be written as it stands; empty if it can. It may also throw an ObjectionError, or NotKnown.
  std::function<Objection(const Op&)> objection;
  /// The backend's own way to replace an op that it objects to. It may decline, or throw an Error to say why not.
  OpDef::Decomposition lower;
  bool keeps_opaque_ops = false;
};

/// Makes every op legal: one that is not has its constant operands folded, or is lowered, or else decomposed. All that
/// remain are refused in one error. Returns whether anything changed.
bool legalise(Program& program, const Legality& legality);

/// Only the refusal.
void check_legal(const Program& program, const Legality& legality);

}  // namespace graphmill
