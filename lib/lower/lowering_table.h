#pragma once

#include <functional>
#include <unordered_map>
#include <vector>

#include "ir/rewriter.h"

// A lowering replaces an op by others that give the same results, or declines by returning none. Those in this folder
// know no target: a backend picks the ones that lead to ops it has, and they run only on ops that it objects to.
namespace graphmill {

using Lowering = OpDef::Decomposition;
using OpDefs = std::initializer_list<std::reference_wrapper<const OpDef>>;

/// The lowerings that a backend has picked for each op.
class LoweringTable {
 public:
  void add(OpDefs defs, const Lowering& lowering);
  /// For the ops of which `applies` holds.
  void add_if(OpDefs defs, const std::function<bool(const Op&)>& applies, const Lowering& lowering);

  /// The results of the first lowering that does not decline, in the order in which they were added.
  Exprs lower(Rewriter& op) const;

 private:
  std::unordered_map<const OpDef*, std::vector<Lowering>> lowerings_;
};

}  // namespace graphmill
