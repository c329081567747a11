#include "import/topological_order.h"

namespace graphmill {

Ints topological_order(int64_t count, const std::function<Ints(int64_t node)>& producers,
                       const std::function<void(int64_t reader, int64_t producer)>& on_cycle) {
  enum class State : std::uint8_t { Waiting, Open, Placed };
  struct Visit {
    int64_t node;
    Ints unchecked;
  };
  std::vector<State> states(count, State::Waiting);
  std::vector<Visit> path;
  const auto open = [&](int64_t node) {
    if (states[node] == State::Open) on_cycle(path.back().node, node);
    if (states[node] != State::Waiting) return;
    states[node] = State::Open;
    path.push_back({node, producers(node)});
  };

  Ints order;
  for (int64_t first = 0; first < count; ++first) {
    for (open(first); !path.empty();) {
      auto& [node, unchecked] = path.back();
      if (unchecked.empty()) {
        states[node] = State::Placed;
        order.push_back(node);
        path.pop_back();
      } else {
        const int64_t producer = unchecked.back();
        unchecked.pop_back();
        open(producer);
      }
    }
  }
  return order;
}

}  // namespace graphmill
