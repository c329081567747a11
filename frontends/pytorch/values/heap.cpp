#include "frontends/pytorch/values/heap.h"

namespace graphmill::from_pytorch {

Heap::Speculation::Speculation(Heap& heap, const Changes& changes) : heap_(&heap), scope_(++heap.scopes_) {
  heap.open_.push_back(this);
  for (const auto& [cell, content] : changes) heap.overwrite(*cell) = content;
}

Heap::Speculation::~Speculation() {
  for (auto& [cell, content] : before_) cell->content = std::move(content);
  heap_->open_.pop_back();
}

Heap::Changes Heap::Speculation::changes() const {
  return map(before_, [](const auto& change) { return std::pair(change.first, change.first->content); });
}

Cell& Heap::make(Cell::Kind kind, IValues items, std::string type) {
  spend(1 + std::ssize(items));
  return cells_.emplace_back(Cell{kind, {std::move(items)}, std::move(type), scope()});
}

Content& Heap::overwrite(Cell& cell) {
  if (cell.scope < scope() && open_.back()->changed_.insert(&cell).second)
    open_.back()->before_.emplace_back(&cell, cell.content);
  return cell.content;
}

Content& Heap::modify(Cell& cell) {
  cell.known();
  if (!cell.aliases) return overwrite(cell);
  // A list that grows leaves the tensors in it as they are.
  const auto is_affected = [&](const Cell* other) {
    return other != &cell && (cell.kind == Cell::Kind::Storage || other->kind == cell.kind);
  };
  for (Cell* other : *cell.aliases) {
    if (!is_affected(other)) continue;
    overwrite(*other) = {.doubt =
                             "reads a value that an earlier in-place op may or may not have changed, depending "
                             "on strides or on a branch; clone() the tensor that is written to"};
  }
  if (open_.empty()) std::erase_if(*cell.aliases, is_affected);
  return overwrite(cell);
}

void Heap::set(Cell& cell, const IValue& key, const IValue& value) {
  spend(std::ssize(cell.content.items) / 64);
  const std::optional<std::size_t> position = cell.position_of(key);
  IValues& items = modify(cell).items;
  if (position) {
    items[*position] = value;
  } else {
    items.insert(items.end(), {key, value});
  }
}

void Heap::may_alias(Cell& a, Cell& b) {
  for (Cell* cell : {&a, &b}) {
    if (!cell->aliases) cell->aliases = &alias_sets_.emplace_back(1, cell);
  }
  if (a.aliases == b.aliases) return;
  std::vector<Cell*>* few = a.aliases;
  std::vector<Cell*>* many = b.aliases;
  if (few->size() > many->size()) std::swap(few, many);
  for (Cell* cell : std::exchange(*few, {})) (cell->aliases = many)->push_back(cell);
}

bool Heap::is_open(int64_t scope) const {
  return scope == 0 || std::ranges::any_of(open_, [&](const Speculation* open) { return open->scope_ == scope; });
}

void Heap::spend(int64_t steps) {
  constexpr int64_t most_steps = 8'000'000;
  steps_ += std::clamp<int64_t>(steps, 0, most_steps + 1);
  require(steps_ <= most_steps, "reading the model takes more than {} steps; a loop in it may never end", most_steps);
}

}  // namespace graphmill::from_pytorch
