#include "ops/algebra.h"
#include "ops/layout.h"
#include "passes/common/graph.h"
#include "pipeline/pass.h"

namespace graphmill::passes {
namespace {

/// What a run of reshapes and transposes does: it cuts the source into factors, and puts them in another order.
class Shuffle {
 public:
  explicit Shuffle(const Shape& source) {
    for (const Dim& size : source) {
      axes_.emplace_back(size == 1 ? 0 : 1, std::ssize(factors_));
      if (size != 1) factors_.push_back(size);
    }
  }

  void transpose(const Ints& perm) { axes_ = picked(axes_, perm); }

  /// Fails unless the new sizes and the factors divide one another.
  bool reshape(const Shape& shape) {
    Ints rest = order();
    axes_.clear();
    for (Dim wanted : shape) {
      axes_.emplace_back();
      for (; wanted != 1; rest.erase(rest.begin())) {
        if (rest.empty()) return false;
        const int64_t next = rest.front();
        if (!divides(factors_[next], wanted)) {
          if (!divides(wanted, factors_[next])) return false;
          cut(next, wanted, rest);
        }
        wanted = wanted / factors_[next];
        axes_.back().push_back(next);
      }
    }
    return rest.empty();
  }

  /// The same as one transpose with as few axes as can be: their sizes in the source, and its permutation.
  std::pair<Shape, Ints> simplest() const {
    const Ints place = ops::inverse_permutation(order());
    Shape sizes;
    Ints starts;
    for (const int64_t i : iota(0, std::ssize(factors_))) {
      if (i == 0 || place[i] != place[i - 1] + 1) {
        sizes.emplace_back(1);
        starts.push_back(place[i]);
      }
      sizes.back() = sizes.back() * factors_[i];
    }
    Ints perm = iota(0, std::ssize(sizes));
    std::ranges::sort(perm, {}, [&](int64_t axis) { return starts[axis]; });
    return {sizes, perm};
  }

 private:
  static bool divides(const Dim& a, const Dim& b) { return b / a * a == b; }

  Ints order() const { return std::accumulate(axes_.begin(), axes_.end(), Ints(), joined<int64_t>); }

  /// Makes two factors of the one at the front of `rest`.
  void cut(int64_t factor, const Dim& outer, Ints& rest) {
    factors_.insert(factors_.begin() + factor + 1, factors_[factor] / outer);
    factors_[factor] = outer;
    const auto renumber = [&](Ints& factors) {
      for (int64_t& other : factors) other += other > factor ? 1 : 0;
    };
    std::ranges::for_each(axes_, renumber);
    renumber(rest);
    rest.insert(rest.begin() + 1, factor + 1);
  }

  Shape factors_;
  std::vector<Ints> axes_;  // the factors of each
};

/// The permutation of the axes of `shape` that moves `runs` of them by `perm`, if there are runs of those sizes.
std::optional<Ints> by_whole_axes(const Shape& shape, const Shape& runs, const Ints& perm) {
  std::vector<Ints> axes(runs.size());
  // A batch of 1 stays in front.
  Ints whole = iota(0, std::ranges::find_if(shape, [](const Dim& size) { return size != 1; }) - shape.begin());
  std::size_t run = 0;
  for (const int64_t axis : iota(std::ssize(whole), std::ssize(shape))) {
    if (run + 1 < runs.size() && product(picked(shape, axes[run])) == runs[run]) ++run;
    axes[run].push_back(axis);
  }
  for (const int64_t moved : perm) {
    if (product(picked(shape, axes[moved])) != runs[moved]) return std::nullopt;
    whole = joined(whole, axes[moved]);
  }
  return whole;
}

/// `perm`, with the axes of size 1 moved to where `to` has them, if it has as many.
Ints with_ones_placed(const Ints& perm, const Shape& from, const Shape& to) {
  Ints ones;
  Ints others;
  for (const int64_t axis : perm) (from[axis] == 1 ? ones : others).push_back(axis);
  if (from.size() != to.size() || std::ranges::count(to, Dim(1)) != std::ssize(ones)) return perm;
  auto one = ones.begin();
  auto other = others.begin();
  return map(to, [&](const Dim& size) { return size == 1 ? *one++ : *other++; });
}

Expr shuffled(const Expr& x, const Shuffle& shuffle, const Shape& result) {
  const auto [sizes, perm] = shuffle.simplest();
  if (sizes.size() <= 1) return viewed(x, result);
  if (const auto whole = by_whole_axes(x.shape(), sizes, perm)) {
    return viewed(transposed(x, with_ones_placed(*whole, x.shape(), result)), result);
  }
  if (const auto back = by_whole_axes(result, picked(sizes, perm), ops::inverse_permutation(perm))) {
    return transposed(viewed(x, picked(result, *back)), ops::inverse_permutation(*back));
  }
  return viewed(transposed(viewed(x, sizes), perm), result);
}

/// Rebuilds the last `length` ops of the run that ends at the root, if it has that many and fewer will do.
Expr shorter_run(Match& match, std::size_t length) {
  std::vector<const Op*> run{&*match};
  while (run.size() < length) {
    const Expr link = match.use(run.front()->operand(0));
    if (!link->has_one_use() || !(is_view(link->producer()) || link.made_by(ops::transpose))) return {};
    run.insert(run.begin(), link->producer());
  }
  const Expr x = match.use(run.front()->operand(0));
  if (contains(x.shape(), 0)) return {};
  Shuffle shuffle(x.shape());
  for (const Op* step : run) {
    if (!is_view(step)) {
      shuffle.transpose(ops::permutation(*step));
    } else if (!shuffle.reshape(step->result().shape())) {
      return {};
    }
  }
  const Op* last_old = match->previous();
  const Expr result = shuffled(x, shuffle, match->result().shape());
  return ops_between(last_old, *match) < length ? result : Expr();
}

}  // namespace

/// transpose(transpose(x))  =>  transpose(x), or x
/// reshape(transpose(reshape(transpose(x))))  =>  at most reshape(transpose(reshape(x))), and often one op
Pass merge_consecutive_transposes() {
  constexpr std::size_t longest_run = 5;
  std::vector<Rewrite> rewrites{
      {"transpose(x: transpose*(_))", [](Match& match) { return retransposed(match["x"], ops::permutation(*match)); }}};
  for (std::size_t length = longest_run; length > 1; --length) {
    rewrites.push_back({{view_of("_") + " | transpose(_)"}, [=](Match& match) { return shorter_run(match, length); }});
  }
  return rewrite("merge_consecutive_transposes", "Does what a run of transposes and reshapes does with fewer of them.",
                 rewrites);
}

}  // namespace graphmill::passes
