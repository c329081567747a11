#include "frontends/pytorch/values/phi.h"

#include "frontends/pytorch/values/aliasing.h"
#include "ops/algebra.h"
#include "ops/list.h"

namespace graphmill::from_pytorch {
namespace {

/// A value for a path on which nothing reads it.
Expr placeholder(Builder& builder, const Type& type) {
  if (type.is_list()) return builder.build(ops::make_list, {}, {{"dtype", type.dtype()}});
  const Shape sizes = map(type.shape(), [](const Dim& size) { return size.is_global() ? size : 1; });
  return full(builder, sizes, 0, type.dtype());
}

}  // namespace

Phi::Phi(Heap& heap, Cell& cell, int64_t first_scope) : Phi(of_content(heap, cell, first_scope, 0)) {}

Phi Phi::of_value(Heap& heap, const IValue& value, int64_t first_scope, int depth) {
  heap.spend(1);
  Phi phi;
  if (value.get_if<Uninitialised>()) return phi;
  phi.kind_ = Kind::Atom;
  Cell* cell = value.if_container();
  if (const std::optional<DType> dtype = value.number_type()) {
    phi.kind_ = Kind::Number;
    phi.type_ = Type::scalar(*dtype);
    phi.outlives_ = !value.get_if<Symbolic>();
  } else if (const TensorImpl* tensor = value.if_tensor()) {
    phi.kind_ = tensor->grid ? Kind::Atom : Kind::Tensor;
    phi.type_ = tensor->type;
    phi.aliases_ = {tensor->storage};
    phi.outlives_ = !tensor->base && tensor->storage->scope < first_scope;
  } else if (cell && (cell->kind != Cell::Kind::Object || cell->scope >= first_scope)) {
    phi = of_content(heap, *cell, first_scope, depth + 1);
    if (cell->kind != Cell::Kind::Tuple) phi.aliases_.push_back(cell);
    phi.outlives_ = cell->scope < first_scope;
  }
  phi.same_ = value;
  return phi;
}

Phi Phi::of_content(Heap& heap, const Cell& cell, int64_t first_scope, int depth) {
  constexpr int deepest = 32;
  require(depth < deepest, "a branch or a loop changes containers that are nested more than {} deep", deepest);
  const auto& [items, value, doubt] = cell.content;
  Phi phi;
  phi.kind_ = !doubt.empty() ? Kind::Doubt : value ? Kind::Runtime : Kind::Items;
  phi.cell_kind_ = cell.kind;
  phi.text_ = doubt.empty() ? cell.type : doubt;
  if (value) phi.type_ = value.type();
  phi.items_ = map(items, [&](const IValue& item) { return of_value(heap, item, first_scope, depth); });
  return phi;
}

void Phi::forget_what_ends() {
  if (outlives_ && same_) return;
  same_.reset();
  for (Phi& item : items_) item.forget_what_ends();
}

bool Phi::widen(const Phi& other) {
  if (other.kind_ == Kind::Uninitialised) {
    forget_what_ends();
    return false;
  }
  if (kind_ == Kind::Uninitialised) {
    *this = other;
    forget_what_ends();
    return true;
  }
  if ((same_ && same_ == other.same_) || (kind_ == Kind::Doubt && !same_)) return false;
  const bool was_same = std::exchange(same_, std::nullopt).has_value();
  aliases_ = joined(std::move(aliases_), other.aliases_);
  const bool are_alike = kind_ == other.kind_ && cell_kind_ == other.cell_kind_ && items_.size() == other.items_.size();
  if (are_alike && kind_ == Kind::Items && text_ == other.text_) return widen_items(other) || was_same;
  const bool has_type = kind_ == Kind::Number || kind_ == Kind::Tensor || kind_ == Kind::Runtime;
  if (are_alike && has_type && type_.dtype() == other.type_.dtype()) return was_same;
  const bool was_runtime = kind_ == Kind::Runtime;
  if (become_list_with(other)) return was_same || !was_runtime;
  if (kind_ != Kind::Doubt) {
    text_ = other.kind_ == Kind::Doubt ? other.text_
                                       : "reads a value whose type depends on a branch or a loop that is decided at "
                                         "run time; fix the sizes with --input, or trace the model";
  }
  kind_ = Kind::Doubt;
  return true;
}

bool Phi::widen_items(const Phi& other) {
  bool changed = false;
  for (std::size_t i = 0; i < items_.size(); ++i) {
    Phi& item = items_[i];
    changed |= item.widen(other.items_[i]);
    if (item.same_ || (item.kind_ != Kind::Doubt && item.kind_ != Kind::Atom)) continue;
    kind_ = Kind::Doubt;
    text_ = item.kind_ == Kind::Doubt ? item.text_ : "a quantised tensor cannot leave a branch or a loop";
  }
  return changed;
}

/// Lists of tensors whose lengths differ make a list that is built at run time.
bool Phi::become_list_with(const Phi& other) {
  std::optional<DType> dtype;
  for (const Phi* list : {static_cast<const Phi*>(this), &other}) {
    if (list->cell_kind_ != Cell::Kind::List || list->kind_ == Kind::Doubt) return false;
    const auto fits = [&](const Phi& part) {
      return part.type_.dtype() == *(dtype = dtype.value_or(part.type_.dtype()));
    };
    if (list->kind_ == Kind::Runtime && !fits(*list)) return false;
    for (const Phi& item : list->items_) {
      if (item.kind_ != Kind::Tensor || !fits(item)) return false;
      aliases_ = joined(std::move(aliases_), item.aliases_);
    }
  }
  kind_ = Kind::Runtime;
  type_ = Type::list(Type::unranked(dtype.value()), Dim::unknown());
  items_.clear();
  return true;
}

void Phi::flatten_value(Heap& heap, const IValue& value, Exprs& parts) const {
  if (same_ || kind_ == Kind::Uninitialised || kind_ == Kind::Atom) return;
  if (kind_ != Kind::Number && kind_ != Kind::Tensor)
    return flatten_content(heap, value.if_container() ? &value.container().content : nullptr, parts);
  if (value.get_if<Uninitialised>()) return parts.push_back(placeholder(heap.builder(), type_));
  parts.push_back(kind_ == Kind::Number ? value.scalar(heap.builder()) : read(heap, value.tensor()));
}

void Phi::flatten_content(Heap& heap, const Content* content, Exprs& parts) const {
  if (kind_ == Kind::Items) {
    for (std::size_t i = 0; i < items_.size(); ++i)
      items_[i].flatten_value(heap, content ? content->items.at(i) : Uninitialised(), parts);
  } else if (kind_ == Kind::Runtime && (!content || content->value)) {
    parts.push_back(content ? content->value : placeholder(heap.builder(), type_));
  } else if (kind_ == Kind::Runtime) {
    const Exprs items = map(content->items, [&](const IValue& item) { return read(heap, item.tensor()); });
    parts.push_back(heap.builder().build(ops::make_list, items, {{"dtype", type_.dtype()}}));
  }
}

IValue Phi::rebuild_value(Heap& heap, Exprs::const_iterator& parts) const {
  if (same_) return *same_;
  if (kind_ == Kind::Uninitialised || kind_ == Kind::Atom) return Uninitialised();
  if (kind_ == Kind::Number) return IValue::number(*parts++);
  if (kind_ == Kind::Tensor) {
    TensorImpl& tensor = new_tensor(heap, *parts++, std::nullopt);
    for (Cell* alias : aliases_) heap.may_alias(*tensor.storage, *alias);
    return tensor;
  }
  Cell& container = heap.make(cell_kind_, {}, text_);
  assign(heap, container, parts);
  return container;
}

void Phi::assign(Heap& heap, Cell& cell, Exprs::const_iterator& parts) const {
  Content content;
  if (kind_ == Kind::Doubt) content.doubt = text_;
  if (kind_ == Kind::Runtime) content.value = *parts++;
  if (kind_ == Kind::Items)
    content.items = map(items_, [&](const Phi& item) { return item.rebuild_value(heap, parts); });
  heap.overwrite(cell) = std::move(content);
  for (Cell* alias : aliases_) heap.may_alias(cell, *alias);
}

}  // namespace graphmill::from_pytorch
