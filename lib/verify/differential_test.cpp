#include "verify/differential_test.h"

#include <cmath>

#include "eval/frame.h"
#include "ops/suppression.h"
#include "rewrite/sweep.h"
#include "support/parallel.h"
#include "support/text.h"
#include "verify/blame.h"

namespace graphmill {
namespace {

/// Makes every random op draw the same numbers in any program. Returns whether there is one.
bool fix_seeds(Program& program) {
  constexpr int64_t seed = 20'011;
  return rewrite_each(program, [&](Rewriter& op) {
    const bool is_random = op->def().has_effects && find_attribute(op->attributes(), "seed") != nullptr;
    return is_random && op->integer("seed") != seed ? op.rebuild({}, {{"seed", seed}}) : Exprs();
  });
}

bool differs(const std::vector<Verification::Output>& outputs) {
  return std::ranges::count(outputs, Verdict::Differs, &Verification::Output::verdict) > 0;
}

/// Weights are worth keeping in memory only for a second run.
Preparation prepared_for(const Program& program, std::size_t runs) {
  return Preparation(program, runs > 1 ? Preparation::usual_room : 0);
}

}  // namespace

std::vector<Setting> verification_flags() {
  return {{"data",
           Texts(),
           "Verify on these inputs: an .npz, an .npy, a JPEG, a PNG, a folder or a pattern; may be repeated",
           {},
           {},
           true},
          {"gate", Texts(),
           "Judge an output by this in place of the tolerance: [OUTPUT:]MEASURE=LIMIT, with cosine, psnr, top1 (or "
           "another number), kl, perplexity or boxes; may be repeated"},
          {"rtol", 1e-3, "The error that verification allows, as a part of each value"},
          {"atol", 0.0, "The further error that it allows; by default a part of the output's largest value"},
          {"seed", 0, "Where the made-up inputs of verification start"}};
}

DifferentialTest::DifferentialTest(Program source, const Settings& flags, Options options)
    : source_(std::move(source)), flags_(&flags), options_(std::move(options)), is_random_(fix_seeds(source_)) {
  for (const char* name : {"rtol", "atol"}) {
    if (std::isnan(flags.real(name)) || flags.real(name) < 0) fail_usage("--{} cannot be {}", name, flags.real(name));
  }
  for (const std::string& word : options_.takes_data ? flags.texts("gate") : Texts())
    gates_ = joined(gates_, Gate::parse(word, source_));
}

bool DifferentialTest::Outcome::is_wrong() const { return !failure.empty() || differs(outputs); }

/// The data's own outputs are the better reference, and spare a run of the source unless it draws random numbers.
std::vector<Trial> DifferentialTest::trials_of(const std::vector<Sample>& samples) {
  const std::vector<Tensors> given = map(samples, [&](const Sample& one) {
    return options_.is_edited || options_.has_edited_outputs ? Tensors()
                                                             : expected_outputs(source_, one.data, !options_.is_cut);
  });
  const auto needs_source = [&](const Tensors& outputs) { return is_random_ || outputs.empty(); };
  const Preparation preparation = prepared_for(source_, std::ranges::count_if(given, needs_source));
  std::vector<std::optional<Tensors>> own(samples.size());
  Texts errors(samples.size());
  parallel_rounds(std::ssize(samples), options_.progress, "running the source", [&](int64_t i) {
    try {
      if (needs_source(given[i])) own[i] = Frame(source_, preparation, samples[i].inputs).finish();
    } catch (const Error& error) {
      errors[i] = error.what();
    }
  });
  return map(iota(0, std::ssize(samples)), [&](int64_t i) -> Trial {
    const Sample& sample = samples[i];
    const std::optional<Tensors>& computed = own[i];
    if (!given[i].empty() && (!computed || agree(*computed, given[i]))) {
      result_.reference = "the expected outputs";
      return {sample.description, sample.inputs, given[i]};
    }
    if (!computed) fail("the source does not run on {}: {}", sample.description, errors[i]);
    if ((!given[i].empty() || !sample.data.outputs.empty()) && result_.notes.size() < 2)
      result_.notes.push_back(
          fmt::format("the expected outputs of {} do not apply to this source", sample.description));
    return {sample.description, sample.inputs, *computed};
  });
}

bool DifferentialTest::agree(const Tensors& own, const Tensors& given) const {
  // The activations of a quantised source are a step off here and there, from one runtime to the next.
  const Tolerance tolerance =
      Rounding(source_).quantises_activations ? result_.lossy_tolerance.value_or(result_.tolerance) : result_.tolerance;
  return std::ranges::equal(own, given, [&](const Tensor& a, const Tensor& b) {
    return compare(a.size() == b.size() ? a.reshaped(b.shape()) : a, b, tolerance).fault.empty();
  });
}

DifferentialTest::Outcome DifferentialTest::run_trials(const Program& converted, std::span<const Trial> trials,
                                                       const ValueObserver& observe) const {
  const Preparation preparation = prepared_for(converted, trials.size());
  std::vector<Judge::Evidence> evidence(trials.size());
  Texts failures(trials.size());
  parallel_rounds(std::ssize(trials), options_.progress, "running the result", [&](int64_t i) {
    RunOptions options = run_limits();
    if (i == 0) options.observe = observe;
    Tensors actual;
    try {
      const PortMapping mapping(source_, converted, options_.pairing);
      actual = Frame(converted, preparation, mapping.inputs_for(trials[i].inputs), options).finish();
      actual = mapping.outputs_like(actual, trials[i].expected);
    } catch (const Error& error) {
      failures[i] = fmt::format("the converted model fails on {}: {}", trials[i].description, error.what());
      return;
    }
    evidence[i] = judge_->measure(trials[i], actual);
  });

  Judge::Evidence all;
  for (std::size_t i = 0; i < trials.size(); ++i) {
    if (!failures[i].empty()) return {.failure = failures[i], .example = &trials[i]};
    all.include(evidence[i]);
  }
  Outcome outcome{.outputs = judge_->verdicts(all)};
  if (!outcome.is_wrong()) return outcome;
  const auto wrong = std::ranges::find_if(evidence, [&](const auto& one) { return differs(judge_->verdicts(one)); });
  if (wrong != evidence.end()) outcome.example = &trials[wrong - evidence.begin()];
  return outcome;
}

void DifferentialTest::blame(const Program& converted, const Trial* example, const Replay& replay) {
  // The example goes first, to be traced. It is enough, except for a gate, which allows some samples to be wrong.
  std::vector<Trial> trials;
  if (example) trials.push_back(*example);
  for (const Trial& trial : trials_) {
    if (&trial != example && (!example || !gates_.empty())) trials.push_back(trial);
  }
  std::vector<Snapshot> snapshots;
  const auto take = [&](const PassRecord& record, const Program& program) {
    if (record.changed) snapshots.push_back({record, clone(program)});
  };
  take({.changed = true}, source_);
  if (replay) {
    Program program = clone(source_);
    replay(program, take);
  }
  take({.changed = true}, converted);

  const std::size_t first = first_wrong(
      snapshots, [&](const Program& program) { return run_trials(program, trials).is_wrong(); },
      [&](const Program& before, const Program& after) { return trace_step(before, after, trials); });
  if (first == 0) {
    result_.cause = fmt::format("the source itself, as graphmill runs it, does not give the expected outputs of {}",
                                trials[0].description);
    return;
  }
  const Snapshot& wrong = snapshots[first];
  result_.pass = wrong.record.pass;
  if (replay && first + 1 == snapshots.size())
    result_.cause = "the results are right after every pass, so the fault is in writing the files or in reading them";
  result_.advice = advice_for(snapshots[first - 1].rounding, wrong.rounding, result_, wrong.record.group.empty());
}

bool DifferentialTest::trace_step(const Program& before, const Program& after, std::span<const Trial> trials) {
  Trace trace(before, after);
  const Outcome outcome = run_trials(after, trials, std::bind_front(&Trace::observe, &trace));
  if (!outcome.is_wrong()) return false;
  const Values outputs = before.body().outputs();
  Values wrong;
  for (std::size_t i = 0; i < std::min(outputs.size(), outcome.outputs.size()); ++i) {
    if (outcome.outputs[i].verdict == Verdict::Differs) wrong.push_back(outputs[i]);
  }
  if (run_trials(before, trials, trace.comparer(wrong, result_.lossy_tolerance.value_or(result_.tolerance))).is_wrong())
    return false;
  result_.departure = trace.first_divergence(wrong);
  result_.layers = trace.culprits();
  return true;
}

Verification DifferentialTest::check(Program converted, const Replay& replay) {
  result_ = {.reference = options_.is_edited ? "the source as the rules edited it" : "the source"};
  if (options_.has_edited_outputs) result_.reference += ", with the same changes to its outputs";
  // Which boxes survive turns on near ties, so a detector is judged by all its boxes.
  if (ops::coreml::remove_final_suppression(converted)) {
    ops::coreml::remove_final_suppression(source_);
    result_.notes.emplace_back("the boxes were compared before Core ML's suppression");
  }
  fix_seeds(converted);
  judge_.emplace(source_, converted, *flags_, gates_).describe(result_);
  std::optional<PortMapping> mapping;
  try {
    mapping.emplace(source_, converted, options_.pairing).symbols();
  } catch (const Error& error) {
    result_.failure = fmt::format("the converted model has another interface: {}", error.what());
    return result_;
  }

  const Texts data = options_.takes_data ? flags_->texts("data") : Texts();
  trials_ = data.empty() ? seeded_trials(source_, *mapping, flags_->integer("seed"), result_.notes)
                         : trials_of(read_samples(data, source_, *mapping));
  result_.trials = map(trials_, std::mem_fn(&Trial::description));
  if (is_random_) result_.notes.emplace_back("the random ops of both models were made to draw the same numbers");
  if (converted.outputs().size() > source_.outputs().size())
    result_.notes.emplace_back("the outputs that the source lacks were not compared");

  const Outcome outcome = run_trials(converted, trials_);
  result_.failure = outcome.failure;
  result_.outputs = outcome.outputs;
  if (outcome.is_wrong()) blame(converted, outcome.example, replay);
  if (result_.lossy_tolerance && data.empty())
    result_.notes.emplace_back("made-up inputs say little about compression; give real ones with --data");
  return result_;
}

}  // namespace graphmill
