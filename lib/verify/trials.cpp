#include "verify/trials.h"

#include <cmath>

#include "eval/samples.h"
#include "support/text.h"
#include "support/unique_names.h"

namespace graphmill {
namespace {

int64_t count_not_finite(const Tensors& tensors) {
  int64_t count = 0;
  for (const Tensor& tensor : tensors)
    count += std::ranges::count_if(tensor.values<double>(), [](double x) { return !std::isfinite(x); });
  return count;
}

std::string listed(const Sizes& sizes) {
  constexpr int64_t most_shown = 6;
  Texts parts =
      map(sizes, [](const auto& entry) { return fmt::format("{}={}", printable(entry.first), entry.second); });
  if (std::ssize(parts) > most_shown) parts = joined(sublist(parts, 0, most_shown), {"..."});
  return fmt::to_string(fmt::join(parts, ", "));
}

std::string describe(const Sizes& sizes, std::uint64_t seed) {
  return fmt::format("seed {}{}{}", seed, sizes.empty() ? "" : " at ", listed(sizes));
}

void note_untried_sizes(const std::vector<Symbol>& symbols, const std::vector<Sizes>& tried, Texts& notes) {
  Sizes untried;
  for (const Symbol& symbol : untried_at_largest(symbols, tried)) untried[symbol.name] = symbol.max;
  if (!untried.empty())
    notes.push_back(fmt::format("no input was made up at {}; give one with --data", listed(untried)));
}

std::vector<Sizes> with_listed_sizes(const Sizes& others, const std::vector<Sizes>& listed) {
  constexpr int64_t most_tried = 8;
  return map(sublist(listed, 0, most_tried), [&](Sizes sizes) {
    sizes.insert(others.begin(), others.end());
    return sizes;
  });
}

/// The boldest inputs on which the source gives numbers. Infinities may be what it means to give, so constant inputs
/// are only for a source that fails on all others.
Trial seeded_trial(const Program& source, const Sizes& sizes, SampleOptions options) {
  std::optional<Trial> best;
  std::string first_error;
  for (const Spread spread : all_spreads) {
    if (best && (spread >= Spread::Ones || count_not_finite(best->expected) == 0)) break;
    options.spread = spread;
    Trial trial{describe(sizes, options.seed), sample_inputs(source, sizes, options)};
    try {
      trial.expected = run_within_limits(source, trial.inputs);
      if (!best || count_not_finite(trial.expected) < count_not_finite(best->expected)) best = trial;
    } catch (const Error& error) {
      if (first_error.empty()) first_error = error.what();
    }
  }
  if (!best) fail("the source does not run on {}: {}", describe(sizes, options.seed), first_error);
  return *best;
}

}  // namespace

RunOptions run_limits() { return {.most_steps = 20'000'000, .most_elements = int64_t{1} << 31}; }

Tensors run_within_limits(const Program& program, const Tensors& inputs) { return run(program, inputs, run_limits()); }

std::vector<Trial> seeded_trials(const Program& source, const PortMapping& mapping, std::uint64_t seed, Texts& notes) {
  std::vector<Sizes> all_sizes = sample_sizes(source, mapping.symbols());
  all_sizes = joined(all_sizes, largest_sizes(source, mapping.symbols(), all_sizes));
  if (!source.listed_sizes.empty()) all_sizes = with_listed_sizes(all_sizes.at(0), source.listed_sizes);
  note_untried_sizes(mapping.symbols(), all_sizes, notes);
  if (all_sizes.size() == 1 && !source.inputs().empty()) all_sizes.push_back(all_sizes[0]);
  std::vector<Trial> trials;
  Texts failures;
  for (const Sizes& sizes : all_sizes) {
    try {
      trials.push_back(seeded_trial(source, sizes, {.seed = seed++, .bounds = mapping.input_bounds()}));
    } catch (const Error& error) {
      failures.emplace_back(error.what());
    }
  }
  if (trials.empty()) fail("cannot make up inputs, so give some with --data: {}", failures[0]);
  notes = joined(notes, failures);
  if (std::ranges::all_of(trials, [](const Trial& trial) { return count_not_finite(trial.expected) > 0; }))
    notes.emplace_back(
        "the source gives NaN or infinity on these inputs, which proves less; give real ones with --data");
  return trials;
}

Tensors expected_outputs(const Program& source, const DataSet& data, bool has_own_outputs) {
  const std::vector<Program::Output> outputs = source.outputs();
  // An .npz holds inputs and outputs alike.
  const std::vector<NamedTensor>& offered = data.outputs.empty() ? data.inputs : data.outputs;
  const auto key = [](const auto& named) { return to_identifier(named.name, "var_"); };
  Tensors by_name;
  for (const Program::Output& output : outputs) {
    auto found = std::ranges::find(offered, output.name, &NamedTensor::name);
    if (found == offered.end()) found = std::ranges::find(offered, key(output), key);
    if (found != offered.end()) by_name.push_back(found->tensor);
  }
  if (by_name.size() == outputs.size()) return by_name;
  if (!has_own_outputs || data.outputs.size() != outputs.size()) return {};
  return map(data.outputs, [](const NamedTensor& output) { return output.tensor; });
}

}  // namespace graphmill
