#pragma once

#include "ir/program.h"
#include "support/hash_map.h"

namespace graphmill {

/// What all runs of a program share, on any thread: when each value dies, and the weights in the form that the kernels
/// read. The program must not change meanwhile.
class Preparation {
 public:
  static constexpr int64_t usual_room = int64_t{2} << 30;

  /// Reads, expands and widens weights until they fill `room` bytes. The others stream from their files in each run.
  explicit Preparation(const Program& program, int64_t room = usual_room);
  /// For the blocks of one op.
  explicit Preparation(const Op& op);

  /// The values that nothing after this op reads.
  const Values& last_uses(const Op& op) const { return last_uses_.at(&op); }
  /// Null if it is not kept.
  const Constant* weight(const Value& value) const;

 private:
  void find_last_uses(const Block& block, bool is_outermost);
  bool expands_weight(const Op& op) const;
  void keep(const Value& value, const Constant& content);

  HashMap<const Op*, Values> last_uses_;
  HashMap<const Value*, Constant> weights_;
  int64_t room_ = 0;
};

/// The content of a weight, in memory. A float16 one is widened if all that read it would do so in every run.
Constant ready_for_kernels(const Value& weight, const Constant& content);

}  // namespace graphmill
