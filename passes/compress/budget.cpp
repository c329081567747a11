#include "passes/compress/budget.h"

#include <queue>

namespace graphmill::compression {

Ints best_within(const std::vector<std::vector<Candidate>>& lists, int64_t bytes) {
  Ints chosen = map(lists, [](const std::vector<Candidate>& list) -> int64_t {
    return std::ranges::min_element(list, {}, [](const Candidate& c) { return std::pair(c.bytes, c.loss); }) -
           list.begin();
  });
  for (std::size_t i = 0; i < lists.size(); ++i) bytes -= lists[i][chosen[i]].bytes;

  // From the smallest, it keeps taking the step that fits and saves the most loss for each byte.
  struct Step {
    double gain;
    std::size_t list;
    int64_t to;
    bool operator<(const Step& other) const { return gain < other.gain; }
  };
  std::priority_queue<Step> steps;
  const auto cost = [&](std::size_t list, int64_t to) {
    return lists[list][to].bytes - lists[list][chosen[list]].bytes;
  };
  const auto offer_best_step = [&](std::size_t list) {
    Step best{0, list, 0};
    for (int64_t to = 0; to < std::ssize(lists[list]); ++to) {
      const double saved = lists[list][chosen[list]].loss - lists[list][to].loss;
      const double gain = saved / static_cast<double>(std::max<int64_t>(cost(list, to), 1));
      if (cost(list, to) <= bytes && gain > best.gain) best = {gain, list, to};
    }
    if (best.gain > 0) steps.push(best);
  };
  for (std::size_t list = 0; list < lists.size(); ++list) offer_best_step(list);
  while (!steps.empty()) {
    const Step step = steps.top();
    steps.pop();
    if (cost(step.list, step.to) <= bytes) {
      bytes -= cost(step.list, step.to);
      chosen[step.list] = step.to;
    }
    offer_best_step(step.list);
  }
  return chosen;
}

}  // namespace graphmill::compression
