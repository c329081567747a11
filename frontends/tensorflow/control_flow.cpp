#include "frontends/tensorflow/control_flow.h"

#include "ops/algebra.h"
#include "ops/control.h"
#include "ops/coordinates.h"
#include "ops/formulas/control.h"

// Blocks take and give tensors, so each item crosses as the tensors of its form. A block may show that the form was
// wrong: the item has failed, or a list has got its rows. The op is then built again.
namespace graphmill::from_tensorflow {
namespace {

struct Rebuild {};

/// What a block has shown of an item. It outlives the block.
struct Finding {
  std::optional<Error> failure;
  std::optional<Type> rows;
};
using Findings = std::vector<Finding>;

/// Whether `item` shows more than was known.
bool learn(Finding& finding, const Item& item) {
  if (finding.failure) return false;
  if (const auto* failure = item.get_if<Error>()) return (finding.failure = *failure).has_value();
  const auto* list = item.get_if<List>();
  if (finding.rows || !list || !list->rows) return false;
  return (finding.rows = list->rows.type()).has_value();
}

bool learn(Findings& findings, const Items& items) {
  require(items.size() == findings.size(), "a branch or a body gives {} values where {} are expected", items.size(),
          findings.size());
  bool is_new = false;
  for (std::size_t i = 0; i < items.size(); ++i) is_new |= learn(findings[i], items[i]);
  return is_new;
}

Item brought_in_line(const Item& item, const Finding& finding) {
  if (finding.failure) return *finding.failure;
  if (!finding.rows || item.list().rows) return item;
  const Shape element = sublist(finding.rows->shape(), 1);
  List list = item.list().with_rows(map(element, [](const Dim& size) { return size.is_global() ? size : Dim(1); }));
  list.has_open_shape = !std::ranges::all_of(element, &Dim::is_global);
  return list;
}

Items brought_in_line(const Items& items, const Findings& findings) {
  return map(iota(0, std::ssize(items)), [&](int64_t i) { return brought_in_line(items[i], findings[i]); });
}

/// Calls `visit` with each tensor of `items`.
template <class Visit>
void for_each_tensor(Items& items, const Visit& visit) {
  for (Item& item : items) {
    if (auto* tensor = std::get_if<Expr>(&item)) visit(*tensor);
    if (auto* list = std::get_if<List>(&item)) visit(list->rows ? list->rows : list->planned_length);
    if (auto* number = std::get_if<Complex>(&item)) {
      visit(number->real);
      visit(number->imaginary);
    }
  }
}

Exprs packed(Items items, const Items& forms) {
  require(std::ranges::equal(items, forms, {}, &Item::index, &Item::index),
          "a value is a tensor on one path, and a list or complex on another");
  Exprs tensors;
  for_each_tensor(items, [&](const Expr& tensor) { tensors.push_back(tensor); });
  return tensors;
}

Items unpacked(const Exprs& tensors, Items forms) {
  auto next = tensors.begin();
  for_each_tensor(forms, [&](Expr& tensor) {
    if (next == tensors.end()) throw NotKnown("needs the types of its results, which are not known");
    tensor = *next++;
  });
  return forms;
}

template <class Build>
Items until_settled(const Build& build) {
  while (true) {
    try {
      return build();
    } catch (const Rebuild&) {  // NOLINT(bugprone-empty-catch): each time, more is known of an item
    }
  }
}

}  // namespace

std::optional<int64_t> known_branch(const Expr& selector, int64_t count) {
  const std::optional<double> key = selector->scalar();
  if (!key && count > 1) return std::nullopt;
  return key && *key >= 0 && *key < static_cast<double>(count) ? static_cast<int64_t>(*key) : count - 1;
}

Items branched(const Expr& selector, int64_t count, const std::function<Items(int64_t)>& branch) {
  require(count > 0, "has no branches");
  if (const auto known = known_branch(selector, count)) return branch(*known);
  Findings findings;
  return until_settled([&] {
    std::optional<Items> forms;
    const auto block = [&](int64_t which) {
      Items results = branch(which);
      if (findings.empty()) findings.resize(results.size());
      if (learn(findings, results) && forms) throw Rebuild();
      results = brought_in_line(results, findings);
      if (!forms) forms = results;
      for (std::size_t i = 0; i < results.size(); ++i) {
        if (auto* list = std::get_if<List>(&(*forms)[i])) list->has_open_shape |= results[i].list().has_open_shape;
      }
      return packed(results, *forms);
    };
    const Exprs tensors = selector.dtype() == DType::Bool
                              ? selector.builder().build_all(
                                    ops::cond, {selector}, {},
                                    {[&](const Exprs&) { return block(1); }, [&](const Exprs&) { return block(0); }})
                              : formulas::switched(selector, iota(0, count), block);
    return unpacked(tensors, *forms);
  });
}

Items looped(Builder& builder, Loop loop) {
  Ints carried = iota(0, std::ssize(loop.start));
  std::erase_if(carried, [&](int64_t i) { return i < std::ssize(loop.is_invariant) && loop.is_invariant[i]; });
  Items forms = picked<Item>(loop.start, carried);
  const auto completed = [&](const Exprs& tensors) {
    Items all = loop.start;
    for (auto place = carried.begin(); const Item& item : unpacked(tensors, forms)) all[*place++] = item;
    return all;
  };
  Findings findings(forms.size());
  learn(findings, forms);
  const auto test = [&](const Exprs& tensors) -> Exprs {
    return scalar_as(loop.condition(completed(tensors)), DType::Bool);
  };
  const auto step = [&](const Exprs& tensors) {
    const Items all = loop.body(completed(tensors));
    require(all.size() == loop.start.size(), "its body gives {} values for {}", all.size(), loop.start.size());
    const Items next = picked<Item>(all, carried);
    if (learn(findings, next)) throw Rebuild();
    return packed(brought_in_line(next, findings), forms);
  };
  return until_settled([&] {
    forms = brought_in_line(forms, findings);
    return completed(builder.build_all(ops::while_loop, packed(forms, forms), {}, {test, step}));
  });
}

}  // namespace graphmill::from_tensorflow
