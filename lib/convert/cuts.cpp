#include "convert/cuts.h"

#include "eval/stored.h"
#include "rewrite/interface.h"
#include "support/hash_map.h"
#include "support/text.h"
#include "tensor/constant_pool.h"

namespace graphmill {
namespace {

constexpr double impassable = 1e15;
// What a file holds besides the weights, with room to spare.
constexpr int64_t bytes_for_each_op = 1024;
constexpr int64_t bytes_for_each_file = 8192;

/// Numbers the constants, so that equal ones have one number in all functions.
class Weights {
 public:
  Ints read_by(const Op& op) {
    Ints numbers;
    for (const Value* value : graphmill::read_by(op)) {
      if (value->constant()) {
        numbers.push_back(pool_.intern(*value->constant(), [&] {
          bytes_.push_back(value->constant()->packed_size());
          return std::ssize(bytes_) - 1;
        }));
      } else if (is_stored(*value)) {
        numbers = joined(numbers, read_by(*value->producer()));
      }
    }
    return numbers;
  }
  int64_t bytes(int64_t number) const { return bytes_[number]; }

 private:
  ConstantPool<int64_t> pool_;
  Ints bytes_;
};

/// The bytes that an app would have to pass on.
double width_of(const Type& type) {
  if (!type.is_tensor() || !type.has_rank()) return impassable;
  double bytes = byte_width(type.dtype());
  for (const Dim& size : type.shape()) {
    if (!size.is_constant() && !(size.symbol() && size.is_global())) return impassable;
    bytes *= size.bounds().max;
  }
  return std::min(bytes, impassable);
}

/// The width of a cut before each op.
Reals widths_of(const Program& function, const std::vector<const Op*>& ops) {
  HashMap<const Value*, std::pair<int64_t, int64_t>> spans;  // the first and the last op that touches each value
  for (int64_t i = 0; const Op* op : ops) {
    for (const Value* value : joined(read_by(*op), op->results()))
      spans.try_emplace(value, i, i).first->second.second = i;
    ++i;
  }
  Reals widths(ops.size() + 1);  // at first, how they change from op to op
  Reals barriers(ops.size() + 1);
  const auto add = [&](int64_t first, int64_t last, double width) {
    const bool is_barrier = width >= impassable;
    (is_barrier ? barriers : widths)[first + 1] += is_barrier ? 1 : width;
    (is_barrier ? barriers : widths)[last + 1] -= is_barrier ? 1 : width;
  };
  for (const auto& [value, span] : spans) {
    if (value->producer() && !is_stored(*value)) add(span.first, span.second, width_of(value->type()));
  }
  for (const State& state : function.ports.states) {
    const auto read = spans.find(find_input(function, state.input));
    const auto written = spans.find(find_output(function, state.output));
    if (read != spans.end() && written != spans.end())
      add(std::min(read->second.first, written->second.first), std::max(read->second.second, written->second.first),
          impassable);
  }
  for (Reals* changes : {&widths, &barriers}) std::partial_sum(changes->begin(), changes->end(), changes->begin());
  return map(iota(0, std::ssize(ops)), [&](int64_t i) { return barriers[i] > 0 ? impassable : widths[i]; });
}

/// The ops of all functions from one possible cut to the next.
struct Segment {
  Ints starts;  // in each function
  double width = 0;
  Ints weights;
  int64_t ops = 0;
};

/// Functions differ in their ops, but read the large weights in one order. So a cut lies between two of those.
std::vector<Segment> segments_of(const Model& model, Weights& weights, int64_t least_bytes) {
  const auto schedules = map(model.functions, schedule_of);
  const auto reads =
      map(schedules, [&](const auto& ops) { return map(ops, [&](const Op* op) { return weights.read_by(*op); }); });
  HashMap<int64_t, HashSet<std::size_t>> readers;
  for (std::size_t f = 0; f < reads.size(); ++f) {
    for (const Ints& numbers : reads[f])
      std::ranges::for_each(numbers, [&](int64_t number) { readers[number].insert(f); });
  }
  const auto is_landmark = [&](int64_t number) {
    return weights.bytes(number) >= least_bytes && readers[number].size() == reads.size();
  };

  std::vector<Segment> segments;
  for (std::size_t f = 0; f < reads.size(); ++f) {
    Ints landmarks = iota(0, std::ssize(reads[f]));
    std::erase_if(landmarks, [&](int64_t i) { return std::ranges::none_of(reads[f][i], is_landmark); });
    if (f == 0) segments.resize(std::max<std::size_t>(landmarks.size(), 1));
    require(std::max<std::size_t>(landmarks.size(), 1) == segments.size(),
            "its functions do not share their layers; convert each by itself");
    const Reals widths = widths_of(model.functions[f], schedules[f]);
    segments[0].starts.push_back(0);
    for (std::size_t k = 1; k < landmarks.size(); ++k) {
      const auto narrowest = std::min_element(widths.begin() + landmarks[k - 1] + 1, widths.begin() + landmarks[k] + 1);
      segments[k].starts.push_back(narrowest - widths.begin());
      segments[k].width += *narrowest;
    }
    for (std::size_t k = 0, i = 0; i < reads[f].size(); ++i) {
      if (k + 1 < segments.size() && std::cmp_equal(i, segments[k + 1].starts[f])) ++k;
      segments[k].weights = joined(std::move(segments[k].weights), reads[f][i]);
      ++segments[k].ops;
    }
  }
  return segments;
}

}  // namespace

std::vector<const Op*> schedule_of(const Program& function) {
  std::vector<const Op*> ops;
  for (const Op& op : function.body()) {
    if (op.result_count() != 1 || !is_stored(op.result())) ops.push_back(&op);
  }
  return ops;
}

Values read_by(const Op& op) {
  Values values = op.operands();
  HashSet<const Value*> own;
  for (const auto& block : op.blocks()) {
    for (const Value* input : block->inputs()) own.insert(input);
    for (const Op& inner : *block) {
      values = joined(std::move(values), read_by(inner));
      for (const Value* result : inner.results()) own.insert(result);
    }
    values = joined(std::move(values), block->outputs());
  }
  std::erase_if(values, [&](const Value* value) { return !value || own.contains(value); });
  return values;
}

std::vector<Ints> choose_cuts(const Model& model, int64_t most_bytes) {
  constexpr int64_t most_segments_in_a_chunk = 4096;
  Weights weights;
  const std::vector<Segment> segments = segments_of(model, weights, most_bytes / most_segments_in_a_chunk);

  // The best way to cut all that lies before each segment: the fewest chunks, and then the least width.
  struct Way {
    std::pair<int64_t, double> cost;
    std::size_t last_start;
  };
  std::vector<std::optional<Way>> best(segments.size() + 1);
  best[0] = Way();
  std::size_t reached = 0;
  for (std::size_t start = 0; start < segments.size(); ++start) {
    if (!best[start] || segments[start].width >= impassable) continue;
    reached = start;
    const Way way{{best[start]->cost.first + 1, best[start]->cost.second + segments[start].width}, start};
    HashSet<int64_t> held;
    int64_t bytes = bytes_for_each_file;
    for (std::size_t end = start + 1; end <= segments.size(); ++end) {
      for (const int64_t number : segments[end - 1].weights)
        bytes += held.insert(number).second ? weights.bytes(number) : 0;
      bytes += segments[end - 1].ops * bytes_for_each_op;
      if (bytes > most_bytes) break;
      if (!best[end] || way.cost < best[end]->cost) best[end] = way;
    }
  }
  if (!best.back()) {
    fail_usage("the part that starts at {} cannot be cut down to {}; allow more, or use --compress",
               schedule_of(model.functions[0])[segments[reached].starts[0]]->place(), human_bytes(most_bytes));
  }
  std::vector<Ints> cuts;
  for (std::size_t start = best.back()->last_start; start > 0; start = best[start]->last_start)
    cuts.insert(cuts.begin(), segments[start].starts);
  return cuts;
}

}  // namespace graphmill
