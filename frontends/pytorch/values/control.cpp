#include "frontends/pytorch/values/control.h"

#include "frontends/pytorch/values/phi.h"
#include "ir/infer.h"
#include "ops/algebra.h"
#include "ops/control.h"

namespace graphmill::from_pytorch {
namespace {

/// The cells that some path changes, in the order in which they were first seen.
struct Phis {
  /// Takes in what the cell holds now, and says whether that made a difference.
  bool widen(Cell& cell) { return widen(cell, Phi(heap, cell, first_scope)); }
  bool widen(Cell& cell, const Phi& path) {
    const auto [entry, is_new] = by_cell.try_emplace(&cell, path);
    return is_new || entry->second.widen(path);
  }
  Exprs flatten() const {
    Exprs parts;
    for (const auto& [cell, phi] : by_cell) phi.flatten(heap, *cell, parts);
    return parts;
  }
  void assign(const Exprs& parts) const {
    auto next = parts.begin();
    for (const auto& [cell, phi] : by_cell) phi.assign(heap, *cell, next);
  }

  Heap& heap;
  int64_t first_scope = heap.next_scope();
  HashMap<Cell*, Phi> by_cell;
};

/// Gives a finished block its outputs. The ops that those take are built aside, and then moved to its end.
void finish_block(Builder& builder, Block& block, const std::function<Exprs()>& outputs) {
  const auto build = [&](const Exprs&) {
    block.set_outputs(outputs().values());
    return Exprs();
  };
  Op& aside = builder.add_op(ops::cond, {true}, {}, {build, [](const Exprs&) { return Exprs(); }});
  while (Op* op = aside.block(0).first()) block.insert(aside.block(0).remove(*op), nullptr);
  builder.program().erase(aside);
}

/// Thrown when a loop's body changes more than the loop carries.
struct Widened : std::exception {};

void build_loop(Heap& heap, const Expr& count, const Expr& condition, const std::function<Expr(const Expr&)>& body) {
  Phis carried{heap};
  std::vector<std::pair<Cell*, Phi>> found;
  const auto iteration = [&](const Exprs& inputs) {
    const Heap::Speculation speculation(heap);
    carried.assign(sublist(inputs, 1));
    const Expr goes_on = body(inputs[0]);
    bool is_wider = false;
    for (const auto& [cell, content] : speculation.changes()) {
      if (carried.by_cell.contains(cell)) {
        is_wider |= carried.widen(*cell);
      } else {
        found.emplace_back(cell, Phi(heap, *cell, carried.first_scope));
      }
    }
    if (is_wider || !found.empty()) throw Widened();
    return Exprs(joined({goes_on}, carried.flatten()));
  };
  while (true) {
    try {
      return carried.assign(
          heap.builder().build_all(ops::for_loop, joined({count, condition}, carried.flatten()), {}, {iteration}));
    } catch (const Widened&) {
      for (const auto& [cell, path] : std::exchange(found, {})) {
        carried.widen(*cell);
        carried.widen(*cell, path);
      }
    } catch (const Raised& raised) {  // the loop may run no iteration, so the code around it need not fail
      throw Error(raised);
    }
  }
}

}  // namespace

void branch(Heap& heap, const IValue& condition, const std::function<void(bool outcome)>& run) {
  if (!condition.get_if<Symbolic>()) return run(condition.boolean());
  Builder& builder = heap.builder();
  Phis phis{heap};
  std::vector<Heap::Changes> paths;
  const Builder::Body path = [&](const Exprs&) {
    const Heap::Speculation speculation(heap);
    run(paths.empty());
    paths.push_back(speculation.changes());
    return Exprs();
  };
  Op* op = nullptr;
  try {
    op = &builder.add_op(ops::cond, {cast_to(condition.scalar(builder), DType::Bool)}, {}, {path, path});
  } catch (const Raised&) {
    return run(!paths.empty());
  }

  // Only now is it known what either path changes, so each is put back for a moment to give those values.
  for (const Heap::Changes& changes : paths) {
    const Heap::Speculation replay(heap, changes);
    HashSet<const Cell*> seen;
    for (const auto& [cell, content] : joined(paths[0], paths[1])) {
      if (seen.insert(cell).second) phis.widen(*cell);
    }
  }
  for (const std::size_t i : {0, 1}) {
    const Heap::Speculation replay(heap, paths[i]);
    finish_block(builder, op->block(i), [&] { return phis.flatten(); });
  }
  infer(builder.program(), *op);
  phis.assign(builder.use(op->results()));
}

void repeat(Heap& heap, const IValue& count, const std::function<void(const IValue& iteration)>& body) {
  if (!count.get_if<Symbolic>()) {
    for (int64_t i = 0; i < count.integer(); ++i) body(i);
    return;
  }
  build_loop(heap, count.scalar(heap.builder()), {}, [&](const Expr& iteration) {
    body(IValue::number(iteration));
    return heap.builder().scalar(1, DType::Bool);
  });
}

void repeat_while(Heap& heap, const std::function<IValue()>& condition, const std::function<void()>& body) {
  IValue goes_on = condition();
  for (; !goes_on.get_if<Symbolic>(); goes_on = condition()) {
    if (!goes_on.boolean()) return;
    body();
  }
  build_loop(heap, {}, goes_on.scalar(heap.builder()), [&](const Expr&) {
    body();
    return condition().scalar(heap.builder());
  });
}

}  // namespace graphmill::from_pytorch
