#pragma once

#include <unordered_map>

#include "eval/interpreter.h"
#include "eval/preparation.h"

namespace graphmill {

/// One run of a program, which can pause between two ops. A copy goes on by itself from the same place.
class Frame {
 public:
  /// Refuses inputs that are not of the program's types.
  Frame(const Program& program, const Preparation& preparation, const Tensors& inputs, RunOptions options = {});
  /// For `evaluate` alone.
  Frame(const Preparation& preparation, RunOptions options);

  /// Runs the ops before this one, which is in the program's own block and has not run yet.
  void run_until(const Op* op);
  /// Runs the rest, and gives the outputs.
  Tensors finish();

  /// A value that has been computed, and that some op has yet to read.
  Tensor operator[](const Value& value) const;
  /// From now on, a weight has this content.
  void substitute(const Value& weight, const Constant& content) { values_[&weight] = content; }

  Data evaluate(const Op& op, const Data& operands);

 private:
  void step(const Op& op);
  Data run(const Block& block, const Data& inputs);
  Tensors run_decomposed(Program& scratch, Op& op);
  void count_step();
  Datum read(const Value* value) const;
  Data read(const Values& values) const;
  void define(const Values& values, const Data& data);

  const Preparation* preparation_;
  RunOptions options_;
  const Block* body_ = nullptr;  // errors name their op only in a run of a whole program
  const Op* next_ = nullptr;
  int64_t steps_ = 0;
  std::unordered_map<const Value*, Datum> values_;
  std::unordered_map<const Op*, int64_t> runs_;  // of ops with effects
};

}  // namespace graphmill
