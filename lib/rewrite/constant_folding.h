#pragma once

#include "ir/rewriter.h"

namespace graphmill {

/// How many elements folding may make beyond those that it reads, unless an option says otherwise.
inline constexpr int64_t default_folding_growth = 1 << 18;

/// Whether the op's results could be constants, were its operands.
bool can_fold(const Op& op);

/// The op's results as constants. Nothing if they are not constant, would grow by more than `most_growth` elements,
/// or take too many steps; and nothing if the op fails, since it may be in a branch that never runs.
Exprs fold(Rewriter& op, int64_t most_growth = default_folding_growth);

/// `fold` for the ops of one program, with a limit on the total too. The constants that have been computed, by this
/// Folder or before it, may outgrow the stored weights by 16 times what one op may add.
class Folder {
 public:
  explicit Folder(int64_t most_growth = default_folding_growth) : most_growth_(most_growth) {}

  Exprs operator()(Rewriter& op);

  /// The elements of the constants that folding has left unread.
  int64_t discarded = 0;

 private:
  int64_t room_in(const Program& program) const;

  int64_t most_growth_;
  std::optional<int64_t> room_;  // counted when it is first needed
};

}  // namespace graphmill
