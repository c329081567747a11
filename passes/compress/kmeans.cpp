#include "passes/compress/kmeans.h"

namespace graphmill::compression {
namespace {

/// Running totals over the histogram, up to a place where a cluster may end.
struct Cut {
  double count = 0;
  double sum = 0;
};

/// A gap takes one cut however wide it is, so that an outlier does not use up those of all other values.
double spacing_for(const std::vector<double>& distances, double cuts) {
  constexpr double settled = 0.9;
  for (double spacing = HUGE_VAL;;) {
    double total = 0;
    for (const double distance : distances) total += std::min(distance, spacing);
    if (total / cuts >= settled * spacing) return total / cuts;
    spacing = total / cuts;
  }
}

/// About `wanted` cuts, spaced as the best centres are: by the cube root of the density.
std::vector<Cut> candidate_cuts(const Histogram& bins, int64_t wanted) {
  std::vector<double> distances(bins.size());  // from the bin before
  for (std::size_t i = 1; i < bins.size(); ++i) {
    const double gap = bins[i].value - bins[i - 1].value;
    distances[i] = std::cbrt((bins[i].count + bins[i - 1].count) * gap * gap);
  }
  const double spacing = std::ssize(bins) <= wanted ? 0 : spacing_for(distances, static_cast<double>(wanted));
  std::vector<Cut> cuts(2);
  double travelled = 0;
  for (std::size_t i = 0; i < bins.size(); ++i) {
    travelled += distances[i];
    if (travelled > spacing) {
      cuts.push_back(cuts.back());
      travelled = 0;
    }
    cuts.back().count += bins[i].count;
    cuts.back().sum += bins[i].count * bins[i].value;
  }
  return cuts;
}

/// One more cluster. The gain of a cluster is what its mean takes off the sum of squares.
class Round {
 public:
  Round(const std::vector<Cut>& cuts, const std::vector<double>& earlier_gains, int clusters)
      : gains(cuts.size(), -HUGE_VAL), starts(cuts.size()), cuts_(&cuts), earlier_gains_(&earlier_gains) {
    const auto last = static_cast<int>(cuts.size() - 1);
    solve(clusters, last, clusters - 1, last - 1);
  }

  /// For each cut: the most that clusters up to it can gain, and where the last of them then starts.
  std::vector<double> gains;
  std::vector<int> starts;

 private:
  /// The best start never moves back as the end moves on, so the answer in the middle bounds those on both sides.
  void solve(int first_end, int last_end, int first_start, int last_start) {
    if (first_end > last_end) return;
    const int end = std::midpoint(first_end, last_end);
    const Cut* cuts = cuts_->data();
    const double* earlier = earlier_gains_->data();
    double best_gain = -HUGE_VAL;
    int best_start = first_start;
    for (int start = first_start; start <= last_start && start < end; ++start) {
      const double sum = cuts[end].sum - cuts[start].sum;
      const double gain = earlier[start] + sum * sum / (cuts[end].count - cuts[start].count);
      if (gain <= best_gain) continue;
      best_gain = gain;
      best_start = start;
    }
    gains[end] = best_gain;
    starts[end] = best_start;
    solve(first_end, end - 1, first_start, best_start);
    solve(end + 1, last_end, best_start, last_start);
  }

  const std::vector<Cut>* cuts_;
  const std::vector<double>* earlier_gains_;
};

}  // namespace

std::vector<double> kmeans(const Histogram& histogram, int64_t count) {
  constexpr int64_t cuts_per_cluster = 16;
  constexpr int64_t fewest_cuts = 512;
  const std::vector<Cut> cuts = candidate_cuts(histogram, std::max(count * cuts_per_cluster, fewest_cuts));
  std::vector<double> gains(cuts.size(), -HUGE_VAL);
  gains[0] = 0;
  std::vector<std::vector<int>> starts;
  for (int clusters = 1; clusters <= std::min<int64_t>(count, std::ssize(cuts) - 1); ++clusters) {
    Round round(cuts, gains, clusters);
    gains = std::move(round.gains);
    starts.push_back(std::move(round.starts));
  }
  std::vector<double> centres(starts.size());
  for (std::size_t i = centres.size(), end = cuts.size() - 1; i-- > 0; end = starts[i][end]) {
    const Cut& start = cuts[starts[i][end]];
    centres[i] = (cuts[end].sum - start.sum) / (cuts[end].count - start.count);
  }
  return centres;
}

}  // namespace graphmill::compression
