#pragma once

#include "ir/builder.h"

namespace graphmill {

/// Builds a new program out of the ops of others. The caller chooses its inputs, its ops and its outputs.
class Cloner {
 public:
  /// The new program has the name, the ports and the metadata of `source`.
  explicit Cloner(const Program& source, Builder::Folding folding = Builder::Folding::Off);

  Builder& builder() { return builder_; }
  Program& program() { return program_; }
  /// Lets the ops of one more program be copied.
  void adopt_constants(const Program& source);

  /// What stands for a value of the source. Empty for null.
  Expr operator[](const Value* old) { return old ? builder_.use(mapping_.at(old)) : Expr(); }
  Exprs operator[](const Values& olds);
  void bind(const Value& old, const Expr& now) { mapping_[&old] = now.get(); }

  /// Adds an input with the name and the type of `old`, to stand for it.
  Expr copy_input(const Value& old);
  /// Copies an op whose operands are all bound, and binds its results.
  void copy(const Op& op);
  void copy(const Block& block);

  /// Gives away the new program. The `outputs` are values of the source.
  Program finish(std::vector<Program::Output> outputs);

 private:
  Program program_;
  Builder builder_;
  Builder::Mapping mapping_;
};

}  // namespace graphmill
