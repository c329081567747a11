#include "passes/compress/budget.h"
#include "passes/compress/schemes.h"
#include "passes/compress/sensitivity.h"
#include "passes/compress/store.h"
#include "support/parallel.h"
#include "support/text.h"

namespace graphmill::passes {
namespace {

using namespace compression;

const std::string pass_name = "fit_to_size";

std::vector<Assignment> assignments_of(const std::vector<Weight>& weights, const Texts& schemes) {
  std::vector<std::optional<Encoding>> encodings(weights.size());
  parallel_for(std::ssize(weights), [&](int64_t i) { encodings[i] = encoding_by(schemes[i], weights[i]); });
  std::vector<Assignment> assignments;
  for (std::size_t i = 0; i < weights.size(); ++i) {
    if (encodings[i]) assignments.push_back({weights[i], *encodings[i]});
  }
  return assignments;
}

/// The search for a scheme for each weight.
class Fitting {
 public:
  Fitting(const Program& program, const std::vector<Weight>& weights, const Settings& options, const Context& context)
      : program_(&program),
        weights_(&weights),
        options_(&options),
        context_(&context),
        budget_(parse_bytes(options.text("max_size"))) {}

  /// Nothing, if the program fits as it is.
  std::vector<WeightChoice> choose() {
    if (!context_->written_size) fail_usage("--max-size takes a model of one function; choose it with --function");
    int64_t plain_bytes = 0;
    for (const Weight& weight : *weights_) plain_bytes += weight.values.packed_size();
    if (plain_bytes <= budget_ && size_with(Texts(weights_->size(), uncompressed)) <= budget_) return {};

    const Texts smallest = map(*weights_, std::bind_front(&Fitting::smallest_scheme, this));
    if (const int64_t least = size_with(smallest); least > budget_) {
      fail(
          "cannot fit the model in {}: the least size is {} ({} bytes), at which it is likely to be useless; give a "
          "larger --max-size",
          human_bytes(budget_), human_bytes(least), least);
    }
    if (!context_->calibration) fail_usage("--max-size measures each weight on your data; give some with --calibrate");
    const Calibration::Lesson table = context_->calibration->learn(
        *program_, fmt::format("{} {}", pass_name, budget_), {Type(DType::Float64, Shape{std::ssize(*weights_), 3})},
        [&](const auto& samples) { return Calibration::Lesson{search(samples)}; });
    const std::vector<double> cells = table[0].load().values<double>();
    return map(iota(0, std::ssize(*weights_)), [&](int64_t i) {
      return WeightChoice{(*weights_)[i].name, schemes_.at(cells[3 * i]), std::llround(cells[3 * i + 1]),
                          std::sqrt(cells[3 * i + 2])};
    });
  }

 private:
  /// Nothing, if the backend could not write it.
  std::optional<Decoded> decoded(const std::string& scheme, const Weight& weight) const {
    const std::optional<Encoding> encoding = encoding_by(scheme, weight);
    if (!encoding) return std::nullopt;
    Decoded result(*encoding, encoding->encode(weight.values));
    return result.objection(*context_).empty() ? std::optional(std::move(result)) : std::nullopt;
  }

  std::string smallest_scheme(const Weight& weight) const {
    return *std::ranges::find_if(
        schemes_, [&](const std::string& name) { return name == uncompressed || decoded(name, weight); });
  }

  /// Rounding does not change the size, so this needs no data.
  int64_t size_with(const Texts& schemes) const {
    const Log silence;
    Context plain = context_->with_log(silence);
    plain.calibration = nullptr;
    Program trial = clone(*program_);
    store(trial, plain, pass_name, "", assignments_of(find_weights(trial, pass_name, *options_, silence), schemes));
    return static_cast<int64_t>(context_->written_size(trial));
  }

  /// One for each scheme. One that cannot be written is too large to be chosen.
  std::vector<Candidate> candidates_for(const Weight& stored, double sensitivity) const {
    Weight weight = stored;
    weight.values = stored.values.load();
    std::vector<Candidate> candidates(schemes_.size(), {weight.values.packed_size(), HUGE_VAL});
    candidates.back().loss = 0;
    // A large weight's kernels use all cores, and each trial of it takes much memory.
    const auto measure = [&](int64_t first, int64_t count) {
      for (int64_t i = first; i < first + count; ++i) {
        if (const std::optional<Decoded> result = decoded(schemes_[i], weight))
          candidates[i] = {result->bytes(), sensitivity * distortion(weight, result->values())};
      }
    };
    parallel_stretches(std::ssize(schemes_), measure, 1 + weight.values.size() / 1'000'000 / 4);
    return candidates;
  }

  /// A row for each weight: the number of its scheme, its bytes and its loss.
  Tensor search(const Calibration::Samples& samples) const {
    const std::vector<double> sensitivity = sensitivities(*program_, *weights_, samples, context_->progress);
    const Ints all = iota(0, std::ssize(*weights_));
    const auto candidates = map(all, [&](int64_t i) {
      context_->progress(i, all.size(), "comparing schemes");
      return candidates_for((*weights_)[i], sensitivity[i]);
    });
    // The files hold more than these weights, by an amount that only writing them tells.
    for (int64_t room = budget_;;) {
      const Ints chosen = best_within(candidates, room);
      const int64_t excess = size_with(picked(schemes_, chosen)) - budget_;
      std::vector<double> cells;
      int64_t bytes = 0;
      for (const int64_t i : all) {
        const Candidate& candidate = candidates[i][chosen[i]];
        cells.insert(cells.end(),
                     {static_cast<double>(chosen[i]), static_cast<double>(candidate.bytes), candidate.loss});
        bytes += candidate.bytes;
      }
      if (excess <= 0 || bytes > room) return Tensor::of({std::ssize(all), 3}, cells);
      room = bytes - excess - budget_ / 10'000;
    }
  }

  const Program* program_;
  const std::vector<Weight>* weights_;
  const Settings* options_;
  const Context* context_;
  int64_t budget_;
  Texts schemes_ = joined(scheme_names(), {uncompressed});
};

/// From NAME=SCHEME. A weight that is not listed stays as it is.
Texts listed_schemes(const std::vector<Weight>& weights, const Texts& choices) {
  const Texts names = map(weights, std::mem_fn(&Weight::name));
  Texts schemes(weights.size(), uncompressed);
  for (const std::string& choice : choices) {
    const std::size_t equals = choice.rfind('=');
    if (equals == std::string::npos) fail_usage("expected WEIGHT=SCHEME, not {}", quote(choice));
    const auto found = std::ranges::find(names, choice.substr(0, equals));
    if (found == names.end()) fail_usage("{}", unknown_name("weight", choice.substr(0, equals), names));
    schemes[found - names.begin()] = choice.substr(equals + 1);
  }
  return schemes;
}

bool fit(Program& program, const Settings& options, const Context& context) {
  const std::vector<Weight> weights = find_weights(program, pass_name, options, context.log);
  Texts schemes = at(pass_name + ".choices", [&] { return listed_schemes(weights, options.texts("choices")); });
  if (options.texts("choices").empty()) {
    const std::vector<WeightChoice> choices = Fitting(program, weights, options, context).choose();
    if (choices.empty()) {
      context.log.info("the model fits in {} without compression", options.text("max_size"));
      return false;
    }
    schemes = map(context.calibration->choices = choices, std::mem_fn(&WeightChoice::scheme));
  }
  return store(program, context, pass_name, fmt::format("{}", schemes), assignments_of(weights, schemes));
}

}  // namespace

Pass fit_to_size() {
  return {pass_name, "Gives each weight the compression that loses least within a size; --max-size adds it",
          joined<Setting>({{"max_size", "", "The most bytes of the output, such as 8MB"},
                           {"choices", Texts(), "WEIGHT=SCHEME for each weight, in place of measuring them"}},
                          weight_filters()),
          fit};
}

}  // namespace graphmill::passes
