#include "verify/noise.h"

#include "tensor/strided.h"

namespace graphmill {
namespace {

constexpr double enough_values = 16;  // to tell how large they are, and how much they vary

double share(double squared_error, double count, double variation) {
  return squared_error == 0 ? 0 : std::sqrt(squared_error / count) / variation;
}

std::string place_of(Ints positions, std::size_t axis) {
  std::ranges::sort(positions);
  if (positions.size() == 1) return fmt::format("position {} of axis {}", positions[0], axis);
  const bool is_run = positions.back() - positions[0] + 1 == std::ssize(positions);
  if (is_run) return fmt::format("positions {} to {} of axis {}", positions[0], positions.back(), axis);
  return fmt::format("{} of the positions of axis {}", positions.size(), axis);
}

}  // namespace

void Noise::Moments::include(const Moments& other) {
  count += other.count;
  sum += other.sum;
  squares += other.squares;
  squared_error += other.squared_error;
  low = std::min(low, other.low);
  high = std::max(high, other.high);
}

double Noise::Moments::variation() const {
  if (count < enough_values) return std::max(size(), 1e-7);
  // Values that hardly vary are still allowed a few roundings of float16.
  const double variance = std::max(squares / count - std::pow(sum / count, 2), 0.0);
  return std::max({std::sqrt(variance), size() * 2e-3 / limit, 1e-7});
}

Noise::Noise(const Tensor& actual, const Tensor& expected) {
  const Tensor got = actual.cast(DType::Float32);
  const Tensor want = expected.cast(DType::Float32);
  const Ints shape = expected.rank() == 0 ? Ints{1} : expected.shape();
  axes_ = map(shape, [&](int64_t length) { return Slices(expected.size() == 0 ? 0 : length); });
  if (expected.size() == 0) return;
  Ints row(shape.size() - 1);
  const float* next_got = got.data<float>().data();
  const float* next_want = want.data<float>().data();
  do {
    Moments of_row;
    for (Moments& column : axes_.back()) {
      const double x = *next_want++;
      const double error = *next_got++ - x;
      if (!std::isfinite(error)) continue;
      const Moments one{1, x, x * x, error * error, x, x};
      column.include(one);
      of_row.include(one);
    }
    for (std::size_t axis = 0; axis < row.size(); ++axis) axes_[axis][row[axis]].include(of_row);
    all_.include(of_row);
  } while (advance(row, sublist(shape, 0, -1)));
}

void Noise::include(const Noise& other) {
  if (other.all_.count == 0) return;
  if (all_.count == 0) {
    *this = other;
    return;
  }
  all_.include(other.all_);
  if (axes_.size() != other.axes_.size()) axes_.clear();
  for (std::size_t axis = 0; axis < axes_.size(); ++axis) {
    if (axes_[axis].size() != other.axes_[axis].size()) axes_[axis].clear();
    for (std::size_t i = 0; i < axes_[axis].size(); ++i) axes_[axis][i].include(other.axes_[axis][i]);
  }
}

double Noise::whole() const { return share(all_.squared_error, all_.count, all_.variation()); }

Noise::Part Noise::worst() const {
  Part worst{whole()};
  for (std::size_t axis = 0; axis < axes_.size(); ++axis) {
    if (const Part part = worst_along(axis); part.noise > worst.noise) worst = part;
  }
  return worst;
}

/// Largest first. Probabilities stay together, since it is their absolute error that matters.
std::vector<Ints> Noise::parts_by_scale(const Slices& slices) {
  constexpr double step = 8;
  constexpr double fewest_values = 4;  // fewer may be small by chance
  Ints order = iota(0, std::ssize(slices));
  std::ranges::stable_sort(order, std::greater(), [&](int64_t i) { return slices[i].size(); });
  Slices rest(order.size() + 1);
  for (std::size_t i = order.size(); i-- > 0;) (rest[i] = rest[i + 1]).include(slices[order[i]]);

  std::vector<Ints> parts;
  bool is_last = false;
  for (std::size_t i = 0; i < order.size(); ++i) {
    const Moments& slice = slices[order[i]];
    // The size of a few values is chance too, so then only a gap starts a part.
    const auto above = [&] {
      return slices[slice.count < enough_values ? parts.back().back() : parts.back()[0]].size();
    };
    if (i == 0 || (!is_last && slice.size() > 0 && slice.size() * step < above() && rest[i].count >= fewest_values)) {
      parts.emplace_back();
      is_last = rest[i].is_probability();
    }
    parts.back().push_back(order[i]);
  }
  return parts;
}

Noise::Part Noise::worst_along(std::size_t axis) const {
  const std::vector<Ints> parts = parts_by_scale(axes_[axis]);
  Part worst;
  // A dead channel is not judged by its own rounding, nor a large and steady one more finely than the smaller parts.
  double variation = 1e-3 * std::min(all_.size(), 1.0);
  for (auto part = parts.rbegin(); parts.size() > 1 && part != parts.rend(); ++part) {
    Moments moments;
    for (const int64_t i : *part) moments.include(axes_[axis][i]);
    variation = std::max(variation, moments.variation());
    const double noise = share(moments.squared_error, moments.count, variation);
    if (noise > worst.noise) worst = {noise, place_of(*part, axis)};
  }
  return worst;
}

}  // namespace graphmill
