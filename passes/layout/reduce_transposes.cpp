#include <map>

#include "ops/algebra.h"
#include "ops/layout.h"
#include "passes/common/graph.h"
#include "passes/layout/relayout.h"
#include "pipeline/pass.h"
#include "rewrite/channel_axis.h"

namespace graphmill::passes {
namespace {

bool is_transpose(const Op* op) { return op && op->is(ops::transpose); }

/// Connected ops that can change their layout. Giving all of them another one adds or cancels transposes only at the
/// border. An op that drops axes ends a region.
struct Region {
  std::vector<Op*> ops;
  HashSet<const Op*> members;
  int64_t rank = 0;

  bool has_all_readers_of(const Value& value) const {
    for (const Use* use = value.first_use(); use; use = use->next()) {
      if (!members.contains(use->user())) return false;
    }
    return true;
  }
  /// Whether the value takes the region's layout.
  bool holds(const Value& value) const {
    return members.contains(value.producer()) && !remaining_axes(*value.producer());
  }
};

std::vector<Region> regions_of(const Program& program, bool (*can_turn)(const Op&)) {
  std::vector<Op*> ops;
  HashMap<const Op*, const Op*> leaders;
  const auto leader_of = [&](const Op* op) {
    while (leaders[op] != op) op = leaders[op] = leaders[leaders[op]];
    return op;
  };
  const auto join = [&](const Op* a, const Op* b) {
    if (a->parent() == b->parent() && layout_rank(*a) == layout_rank(*b)) leaders[leader_of(a)] = leader_of(b);
  };
  HashMap<const Op*, const Op*> first_readers;  // of each transpose, which goes only if all its readers turn
  program.body().walk([&](Op& op) {
    if (!can_turn(op)) return;
    ops.push_back(&op);
    leaders[&op] = &op;
    for (const Value* operand : laid_out_operands(op)) {
      const Op* producer = operand->producer();
      if (leaders.contains(producer) && !remaining_axes(*producer)) join(&op, producer);
      if (is_transpose(producer)) join(&op, first_readers.try_emplace(producer, &op).first->second);
    }
  });
  std::vector<Region> regions;
  HashMap<const Op*, std::size_t> positions;
  for (Op* op : ops) {
    const auto [position, is_new] = positions.try_emplace(leader_of(op), regions.size());
    if (is_new) regions.push_back({.rank = layout_rank(*op)});
    regions[position->second].ops.push_back(op);
    regions[position->second].members.insert(op);
  }
  return regions;
}

constexpr int64_t price_of_view = 8;

/// A transpose that moves only axes of size 1 is as good as a reshape. Any other costs more the more axes it has, so
/// that it leaves the place between an expand_dims and a squeeze, and can meet its inverse.
int64_t price(const Ints& perm, const Shape& operand) {
  if (std::ranges::is_sorted(perm)) return 0;
  return moves_only_ones(perm, operand) ? price_of_view : 2 * price_of_view + std::ssize(perm);
}

/// What a region's border costs in a new layout, less what it costs now.
class Border {
 public:
  explicit Border(const Region& region) : region_(&region) {
    HashSet<const Value*> seen;
    for (const Op* op : region.ops) {
      for (const Value* input : laid_out_operands(*op)) {
        if (!is_weight(*input) && !region.holds(*input) && seen.insert(input).second) inputs_.push_back(input);
      }
    }
  }

  /// The permutations that cancel a transpose at the border, the commonest first.
  std::vector<Ints> candidates() const {
    constexpr int64_t most = 4;
    std::map<Ints, int64_t> counts;
    for (const Value* input : inputs_) {
      if (is_transpose(input->producer()) && input->rank() == region_->rank)
        ++counts[ops::inverse_permutation(ops::permutation(*input->producer()))];
    }
    for (const Op* op : region_->ops) {
      for (const Value* result : remaining_axes(*op) ? Values() : op->results()) {
        for (const Op* user : result->users()) {
          if (is_transpose(user)) ++counts[ops::permutation(*user)];
        }
      }
    }
    std::vector<Ints> perms = map(counts, [](const auto& entry) { return entry.first; });
    std::ranges::stable_sort(perms, std::greater(), [&](const Ints& perm) { return counts[perm]; });
    return sublist(perms, 0, most);
  }

  int64_t change(const Ints& perm) const {
    int64_t total = 0;
    for (const Value* input : inputs_) total += change_at_input(*input, perm);
    for (const Op* op : region_->ops) {
      const Ints back = restoring(*op, perm);
      for (const Value* result : std::ranges::is_sorted(back) ? Values() : op->results())
        total += change_at_result(*result, back);
    }
    return total;
  }

 private:
  /// This follows `Relayout::turned`.
  int64_t change_at_input(const Value& input, const Ints& perm) const {
    const std::optional<Ints> original = input.producer() ? original_axes(*input.producer()) : std::nullopt;
    const Value& source = original ? *input.producer()->operand(0) : input;
    const int64_t missing = region_->rank - input.rank();
    const Ints axes = map(original.value_or(iota(0, input.rank())), [&](int64_t axis) { return axis + missing; });
    const Ints turn = restricted(perm, axes);
    const bool input_goes = region_->has_all_readers_of(input);
    const int64_t views =
        (source.rank() < region_->rank ? price_of_view : 0) - (original && input_goes ? price_of_view : 0);
    const Op* first = source.producer();
    if (!is_transpose(first) || !first->type().has_rank()) return views + price(turn, source.shape());
    const Ints before = ops::permutation(*first);
    const bool first_goes = input_goes && (!original || source.has_one_use());
    return views + price(picked(before, turn), first->shape()) - (first_goes ? price(before, first->shape()) : 0);
  }

  int64_t change_at_result(const Value& result, const Ints& back) const {
    const Shape turned = picked(result.shape(), ops::inverse_permutation(back));
    const bool is_held = region_->holds(result);
    bool must_turn_back = result.is_block_output();
    int64_t total = 0;
    for (const Op* user : result.users()) {
      if (is_transpose(user)) {
        const Ints after = ops::permutation(*user);
        total += price(picked(back, after), turned) - price(after, result.shape());
      } else {
        must_turn_back |= !is_held || !region_->members.contains(user);
      }
    }
    // Other things being equal, a transpose is best just before a reshape, where a weight may take it in.
    const bool is_reshaped = result.has_one_use() && is_view(result.first_use()->user());
    return total + (must_turn_back ? price(back, turned) - (is_reshaped ? 1 : 0) : 0);
  }

  const Region* region_;
  std::vector<const Value*> inputs_;
};

bool change_layout(Program& program, const Context& context, const Region& region, const Ints& perm) {
  bool changed = false;
  Relayout relayout(perm);
  std::vector<Op*> readers;
  for (Op* op : region.ops) {
    if (!op->parent()) continue;
    for (const Value* result : op->results())
      std::ranges::copy_if(result->users(), std::back_inserter(readers), is_transpose);
    Rewriter rewriter(program, *op);
    changed |= attempt_legally(rewriter, context, [&] { return relayout.rebuild(rewriter); }).has_value();
  }
  for (Op* reader : readers) {
    if (!reader->parent()) continue;
    Rewriter rewriter(program, *reader);
    attempt_legally(rewriter, context, [&] { return retransposed(rewriter["x"], ops::permutation(*reader)); });
  }
  return changed;
}

using Choice = std::vector<Ints> (*)(const Region&, const Border&);

/// Gives each region the best of the layouts that `choice` offers, if that is better than the one that it has.
bool improve_regions(Program& program, const Context& context, bool (*can_turn)(const Op&), Choice choice) {
  bool has_transposes = false;
  program.body().walk([&](const Op& op) { has_transposes |= is_transpose(&op); });
  bool changed = false;
  for (const Region& region : has_transposes ? regions_of(program, can_turn) : std::vector<Region>()) {
    if (!std::ranges::all_of(region.ops, &Op::parent)) continue;  // folding a shape can leave ops without a reader
    const Border border(region);
    const std::vector<Ints> perms = choice(region, border);
    const Ints changes = map(perms, [&](const Ints& perm) { return border.change(perm); });
    const auto best = std::ranges::min_element(changes);
    if (best != changes.end() && *best < 0)
      changed |= change_layout(program, context, region, perms[best - changes.begin()]);
  }
  return changed;
}

/// transpose(expand_dims(x))  =>  expand_dims(transpose(x))
Expr before_new_axes(Match& match) {
  const std::optional<Ints> original = original_axes(match.op("view"));
  return original ? Relayout(ops::permutation(*match)).turned(match["view"]) : Expr();
}

/// A transpose that has left one region may cancel in the next, at another rank.
bool cancel_transposes(Program& program, const Settings&, const Context& context) {
  constexpr int most_rounds = 4;
  static const std::vector<Rewrite> hoisting{{"transpose(view: (reshape() | expand_dims()))", before_new_axes}};
  bool changed = remove_dead_code(program);
  const Choice at_border = [](const Region&, const Border& border) { return border.candidates(); };
  for (int round = 0; round < most_rounds; ++round) {
    const bool has_hoisted = apply_legally(program, context, hoisting);
    if (!improve_regions(program, context, takes_any_layout, at_border) && !has_hoisted) break;
    changed = true;
  }
  return changed;
}

Expr as_view(Match& match) {
  return moves_only_ones(ops::permutation(*match), match->shape()) ? viewed(match["x"], match->result().shape())
                                                                   : Expr();
}

bool move_channels_first(Program& program, const Settings&, const Context& context) {
  if (std::ranges::none_of(program.inputs(), [](const Value* input) { return has_channels_last(*input); }))
    return false;
  bool changed = remove_dead_code(program);
  changed |= improve_regions(
      program, context, [](const Op& op) { return takes_any_layout(op) || has_channels_first_form(op); },
      [](const Region& region, const Border&) { return std::vector<Ints>{to_channels_first(region.rank)}; });
  return apply_legally(program, context, {{"transpose(x)", as_view}}) || changed;
}

}  // namespace

/// transpose(relu(add(transpose(a), transpose(b))))  =>  relu(add(a, b)), where the transposes undo one another
Pass reduce_transposes() {
  return {"reduce_transposes",
          "Cancels transposes across element-wise ops, quantisers, concats, splits, slices, pads, tiles, gathers, "
          "reductions, softmax and axes of size 1.",
          {},
          cancel_transposes};
}

/// transpose(linear(layer_norm(transpose(x))))  =>  conv(channel_norm(x))
///
/// A model that was written with its channels first has such transposes on purpose, and keeps them.
Pass keep_channels_first() {
  return {"keep_channels_first",
          "In a model whose input has its channels last, also cancels transposes across linear layers, layer norms and "
          "resizes, and makes reshapes of those that move only axes of size 1.",
          {},
          move_channels_first};
}

}  // namespace graphmill::passes
