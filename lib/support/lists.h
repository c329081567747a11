#pragma once

#include <algorithm>
#include <cstdint>
#include <initializer_list>
#include <numeric>
#include <type_traits>
#include <vector>

namespace graphmill {

using std::int64_t;
using Ints = std::vector<int64_t>;

/// [begin, end), which is empty unless begin < end.
inline Ints iota(int64_t begin, int64_t end) {
  Ints result(std::max<int64_t>(end - begin, 0));
  std::iota(result.begin(), result.end(), begin);
  return result;
}

template <class Range, class Function>
auto map(const Range& range, const Function& function) {
  std::vector<std::decay_t<decltype(function(*std::begin(range)))>> result;
  for (auto&& item : range) result.push_back(function(item));
  return result;
}

template <class Range, class Item>
bool contains(const Range& range, const Item& item) {
  return std::find(std::begin(range), std::end(range), item) != std::end(range);
}

template <class T>
std::vector<T> joined(std::vector<T> first, const std::vector<T>& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

/// Python's `items[begin:end]`.
template <class T>
std::vector<T> sublist(const std::vector<T>& items, int64_t begin, int64_t end = INT64_MAX) {
  const int64_t size = std::ssize(items);
  const auto clamped = [&](int64_t i) { return std::clamp<int64_t>(i < 0 ? i + size : i, 0, size); };
  return {items.begin() + clamped(begin), items.begin() + std::max(clamped(begin), clamped(end))};
}

/// Python's `[items[i] for i in positions]`.
template <class T>
std::vector<T> picked(const std::vector<T>& items, const Ints& positions) {
  return map(positions, [&](int64_t position) { return items[position]; });
}

}  // namespace graphmill
