#pragma once

#include <optional>
#include <span>

#include "frontends/onnx/scope.h"

namespace graphmill::from_onnx {

/// Builds the nodes of a scope, so that each value has one rank if that can be arranged.
///
/// A fork is a node whose result has one rank or another: an If, or a Squeeze without axes. The nodes after it are
/// tried for each outcome of its condition. If they fail for one, the model can only run with the other, which is then
/// assumed. Otherwise they go into both branches of a `cond`, up to the join: the point where the ranks agree again.
class Forks {
 public:
  using Steps = std::span<const onnx::NodeProto* const>;

  /// `steps` are all the nodes of a graph or a function, in order of execution.
  Forks(Steps steps, const Names& outputs);

  void build(Scope& scope, Steps steps) const;

 private:
  using Defined = HashMap<std::string_view, Value*>;

  /// How many of `steps` are built once it returns. The first, which is the fork, has been built with a vague result.
  std::size_t resolve(Scope& scope, Steps steps, const Expr& condition) const;
  Defined build_case(const Scope& scope, Steps steps, const Expr& condition, bool outcome) const;
  Defined try_case(const Scope& scope, Steps steps, const Expr& condition, bool outcome) const;

  struct Join {
    std::vector<const onnx::NodeProto*> before;  // the nodes on the way that depend on no fork
    std::vector<const onnx::NodeProto*> inside;
    Names results;
  };
  std::optional<Join> find_join(Steps steps, const Defined& a, const Defined& b, bool is_last_chance) const;
  void build_join(Scope& scope, const Join& join, const Expr& condition) const;

  HashMap<std::string_view, int64_t> reads_;  // how often each value is read; empty if there is no fork
};

}  // namespace graphmill::from_onnx
