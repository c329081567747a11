#pragma once

#include <deque>

#include "frontends/pytorch/values/tensor_impl.h"
#include "support/hash_map.h"

namespace graphmill::from_pytorch {

/// Owns the containers and tensors of one import, so that cycles among them do no harm, and sees every change to them.
class Heap {
 public:
  using Changes = std::vector<std::pair<Cell*, Content>>;

  /// A branch or a loop's body: a scope whose changes to older cells are undone when it ends.
  class Speculation {
   public:
    explicit Speculation(Heap& heap, const Changes& changes = {});
    ~Speculation();
    Speculation(const Speculation&) = delete;
    Speculation& operator=(const Speculation&) = delete;
    /// The older cells that it has changed, with what they hold now.
    Changes changes() const;

   private:
    friend Heap;
    Heap* heap_;
    int64_t scope_;
    Changes before_;
    HashSet<const Cell*> changed_;
  };

  explicit Heap(Builder& builder) : builder_(&builder) {}
  Builder& builder() const { return *builder_; }

  Cell& make(Cell::Kind kind, IValues items = {}, std::string type = {});
  IValue tuple(IValues items) { return make(Cell::Kind::Tuple, std::move(items)); }
  IValue list(IValues items) { return make(Cell::Kind::List, std::move(items)); }
  TensorImpl& keep(TensorImpl tensor) { return tensors_.emplace_back(std::move(tensor)); }

  /// The content of a cell, to be changed. `modify` also puts in doubt whatever may be the same cell.
  Content& overwrite(Cell& cell);
  Content& modify(Cell& cell);
  /// Sets an entry of a dictionary, or an attribute.
  void set(Cell& cell, const IValue& key, const IValue& value);
  /// Notes that two cells may be one at run time.
  void may_alias(Cell& a, Cell& b);

  /// Scopes are numbered as they open, and 0 is the whole program.
  int64_t scope() const { return open_.empty() ? 0 : open_.back()->scope_; }
  int64_t next_scope() const { return scopes_ + 1; }
  bool is_open(int64_t scope) const;

  /// Counts work, and refuses a program that takes too much of it: a small file can ask for any amount.
  void spend(int64_t steps);

 private:
  Builder* builder_;
  std::deque<Cell> cells_;
  std::deque<TensorImpl> tensors_;
  std::deque<std::vector<Cell*>> alias_sets_;
  std::vector<Speculation*> open_;
  int64_t scopes_ = 0;
  int64_t steps_ = 0;
};

}  // namespace graphmill::from_pytorch
