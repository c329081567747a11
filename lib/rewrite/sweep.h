#pragma once

#include <functional>
#include <optional>

#include "ir/rewriter.h"

namespace graphmill {

/// Where a sweep goes on after a change, as `Rewriter::replace` gives it; nothing if there was no change.
using Resume = std::optional<Op*>;

/// The one driver of rewrites. It visits each op in order, before the ops of its blocks, and brings its types up to
/// date first. After a change it goes on at the first new op. Every user of a changed value still lies ahead, so
/// nothing is scanned twice. Returns whether anything changed.
bool sweep(Program& program, const std::function<Resume(Op&)>& visit);

/// Replaces the rewriter's op by what `build` gives. If that is nothing, or it throws NotKnown, no trace is left.
Resume attempt(Rewriter& rewriter, const std::function<Exprs()>& build);

/// A sweep that tries `rule` on each op.
bool rewrite_each(Program& program, const OpDef::Decomposition& rule);

/// Erases the ops on which no output and no effect depends.
bool remove_dead_code(Program& program);

}  // namespace graphmill
