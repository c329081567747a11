#pragma once

#include "frontends/pytorch/values/heap.h"

namespace graphmill::from_pytorch {

/// What a cell holds where paths meet. The parts in which the paths differ become the results of a `cond`, or the
/// variables of a loop.
class Phi {
 public:
  /// For one path: what the cell holds now. Whatever was made in `first_scope` or later does not outlive the paths.
  Phi(Heap& heap, Cell& cell, int64_t first_scope);

  /// Takes in another path, and says whether that made a difference.
  bool widen(const Phi& other);
  /// Adds the values of the differing parts of what the cell holds now.
  void flatten(Heap& heap, Cell& cell, Exprs& parts) const { flatten_content(heap, &cell.content, parts); }
  /// Gives the cell the next of `parts` in those places.
  void assign(Heap& heap, Cell& cell, Exprs::const_iterator& parts) const;

 private:
  enum class Kind : std::uint8_t { Uninitialised, Atom, Number, Tensor, Items, Runtime, Doubt };

  Phi() = default;
  static Phi of_value(Heap& heap, const IValue& value, int64_t first_scope, int depth);
  static Phi of_content(Heap& heap, const Cell& cell, int64_t first_scope, int depth);
  void forget_what_ends();
  bool widen_items(const Phi& other);
  bool become_list_with(const Phi& other);
  void flatten_value(Heap& heap, const IValue& value, Exprs& parts) const;
  void flatten_content(Heap& heap, const Content* content, Exprs& parts) const;
  IValue rebuild_value(Heap& heap, Exprs::const_iterator& parts) const;

  Kind kind_ = Kind::Uninitialised;
  std::optional<IValue> same_;  // while every path has this very value
  bool outlives_ = true;        // whether that is still there after the paths
  Type type_;
  Cell::Kind cell_kind_ = Cell::Kind::Variable;
  std::string text_;  // a class, or the doubt
  std::vector<Phi> items_;
  std::vector<Cell*> aliases_;
};

}  // namespace graphmill::from_pytorch
