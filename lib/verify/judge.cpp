#include "verify/judge.h"

#include "support/text.h"
#include "verify/rounding.h"

namespace graphmill {
namespace {

// What is `close` has no more noise than its limit, and also keeps to these.
constexpr double largest_stray = 0.5;         // of the output's largest value
constexpr double largest_lossy_stray = 2;     // compression does flip a few of a transformer's outliers
constexpr double most_rounded_strays = 1e-3;  // the share of values outside the tolerance, without compression
constexpr double most_changed_choices = 0.1;  // with compression

std::string gate_fault(const Gate& gate, double value) {
  if (std::isnan(value)) return fmt::format("gives --gate {} nothing to measure on these inputs", gate.measure);
  return fmt::format("has a {} of {:.5g}, and --gate asks for at {} {:g}", gate.measure, value,
                     gate.is_upper_limit() ? "most" : "least", gate.limit);
}

}  // namespace

void Judge::Evidence::include(const Evidence& other) {
  const auto include_each = [](auto& sums, const auto& more) {
    sums.resize(more.size());
    for (std::size_t i = 0; i < more.size(); ++i) sums[i].include(more[i]);
  };
  include_each(differences, other.differences);
  include_each(noises, other.noises);
  include_each(readings, other.readings);
}

Judge::Judge(const Program& source, const Program& converted, const Settings& flags, std::vector<Gate> gates)
    : gates_(std::move(gates)) {
  outputs_ = map(source.outputs(), [](const Program::Output& output) -> Output {
    const Value& value = *output.value;
    if (!value.type().is_tensor() || is_float(value.dtype())) return {output.name, Values::Amounts};
    if (!depends_on_floats(value)) return {output.name, Values::Exact};
    const bool is_byte = is_integer(value.dtype()) && bit_width(value.dtype()) <= 8;
    return {output.name, is_byte ? Values::Levels : Values::Choices};
  });
  const Rounding before(source);
  const Rounding after(converted);
  precision_ = std::min(before.precision, after.precision);
  const bool rounds_again = flags.is_given("precision") && flags.text("precision") == "float16";
  if (after.has_rounded_weights && (rounds_again || !before.has_rounded_weights))
    precision_ = std::min(precision_, DType::Float16);
  tolerance_ = Tolerance::for_precision(precision_);
  tolerance_.relative = flags.real("rtol");
  if (flags.is_given("atol")) tolerance_ = {.relative = tolerance_.relative, .absolute = flags.real("atol")};
  if (flags.is_given("atol") || flags.is_given("rtol")) return;

  // A quantised activation that lies near a tie moves by a whole step at the least change in rounding.
  const bool is_compressed = after.compressed_elements > before.compressed_elements || before.quantises_activations ||
                             after.quantises_activations;
  loss_ = is_compressed ? Loss::Compression : precision_ < DType::Float32 ? Loss::Rounding : Loss::None;
}

void Judge::describe(Verification& result) const {
  result.precision = precision_;
  result.tolerance = tolerance_;
  if (loss_ != Loss::None) result.noise_limit = Noise::limit;
  if (loss_ == Loss::Compression) result.lossy_tolerance = {tolerance_.relative, largest_stray, tolerance_.absolute};
}

Judge::Evidence Judge::measure(const Trial& trial, const Tensors& actual) const {
  Evidence evidence;
  for (std::size_t i = 0; i < actual.size(); ++i) {
    const Difference& difference = evidence.differences.emplace_back(compare(actual[i], trial.expected[i], tolerance_));
    evidence.noises.push_back(difference.has_other_shape ? Noise() : Noise(actual[i], trial.expected[i]));
  }
  evidence.readings = map(gates_, [&](const Gate& gate) { return gate.read(trial, actual); });
  return evidence;
}

std::string Judge::fault_of(const Output& output, const Difference& difference, const Noise::Part& noisiest) const {
  if (loss_ == Loss::None || output.values == Values::Exact || std::isinf(difference.largest_error))
    return difference.fault;
  const auto strays_beyond = [&](double share) {
    return static_cast<double>(difference.outside) > share * static_cast<double>(difference.elements);
  };
  if (output.values == Values::Choices)
    return strays_beyond(loss_ == Loss::Compression ? most_changed_choices : most_rounded_strays) ? difference.fault
                                                                                                  : "";
  if (noisiest.noise > Noise::limit) {
    return fmt::format("has {} noise{}{}, and the limit is {}", percent(noisiest.noise),
                       noisiest.place.empty() ? "" : " at ", noisiest.place, percent(Noise::limit));
  }
  const bool strays =
      difference.largest_error > (loss_ == Loss::Compression ? largest_lossy_stray : largest_stray) * difference.peak ||
      (loss_ == Loss::Rounding && output.values == Values::Amounts && strays_beyond(most_rounded_strays));
  return strays ? difference.fault : "";
}

std::vector<Verification::Output> Judge::verdicts(const Evidence& evidence) const {
  return map(iota(0, std::ssize(outputs_)), [&](int64_t i) {
    const Noise::Part noisiest = evidence.noises[i].worst();
    Verification::Output result{
        .name = outputs_[i].name, .difference = evidence.differences[i], .noise = noisiest.noise};
    Difference& difference = result.difference;
    const std::string usual_fault = fault_of(outputs_[i], difference, noisiest);
    std::string fault;
    for (std::size_t g = 0; g < gates_.size(); ++g) {
      const Gate& gate = gates_[g];
      if (!contains(gate.outputs, i)) continue;
      // No measure excuses a NaN, and only that of boxes another shape.
      const bool is_broken =
          std::isinf(difference.largest_error) && !(difference.has_other_shape && gate.takes_any_count());
      const double value = is_broken ? NAN : gate.value(evidence.readings[g], difference);
      result.gates.push_back({gate.measure, value, gate.limit, gate.passes(value)});
      if (is_broken) fault = difference.fault;
      if (fault.empty() && !gate.passes(value)) fault = gate_fault(gate, value);
    }
    if (result.gates.empty()) fault = usual_fault;
    const bool is_same = difference.fault.empty() && usual_fault.empty();
    result.verdict = !fault.empty() ? Verdict::Differs : is_same ? Verdict::Same : Verdict::Close;
    difference.fault = fault;
    return result;
  });
}

}  // namespace graphmill
