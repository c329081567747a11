#include "verify/differential_test.h"

#include <cmath>

#include "formats/tensors/inputs.h"
#include "formats/tensors/rounded_weights.h"
#include "ops/quantisation.h"
#include "rewrite/sweep.h"
#include "support/text.h"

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

/// Where a program rounds.
struct Rounding {
  explicit Rounding(const Program& program) {
    program.body().walk([&](const Op& op) {
      for (const Value* result : op.results()) {
        for (const DType half : {DType::Float16, DType::BFloat16}) {
          if (result->type().holds(half)) precision = std::min(precision, half);
        }
      }
      if (op.is(ops::quantize)) activation_bits = std::min(activation_bits, bit_width(op.result().dtype()));
      if (!op.def().decompresses || !op.operand(0)->constant() || !op.result().type().is_fixed()) return;
      compressed_elements += element_count(fixed(op.result().shape()));
      constexpr int bits_of_pruning = 4;
      weight_bits = std::min(weight_bits, bit_width(op.dtype()) > 8 ? bits_of_pruning : bit_width(op.dtype()));
    });
  }

  static constexpr int exact = 32;
  DType precision = DType::Float32;
  int activation_bits = exact;
  int weight_bits = exact;
  int64_t compressed_elements = 0;
};

bool all_agree(const Tensors& actual, const Tensors& expected, const Tolerance& tolerance) {
  return std::ranges::equal(actual, expected, [&](const Tensor& a, const Tensor& b) {
    return compare(a.size() == b.size() ? a.reshaped(b.shape()) : a, b, tolerance).fault.empty();
  });
}

}  // namespace

std::vector<Setting> verification_flags() {
  return {{"data",
           Texts(),
           "Verify on this .npz or folder of input_N.pb, and against its outputs if it has them",
           {},
           {},
           true},
          {"rtol", 1e-3, "The error that verification allows, as a part of each value"},
          {"atol", 0.0, "The further error that it allows; by default a part of the output's largest value"},
          {"seed", 0, "Where the made-up inputs of verification start"}};
}

DifferentialTest::DifferentialTest(Program source, const Settings& flags, Options options)
    : source_(std::move(source)),
      flags_(&flags),
      options_(options),
      is_random_(fix_seeds(source_)),
      data_(map(options.takes_data ? flags.texts("data") : Texts(),
                [](const std::string& path) { return read_data_set(path); })) {
  for (const char* name : {"rtol", "atol"}) {
    if (std::isnan(flags.real(name)) || flags.real(name) < 0) fail_usage("--{} cannot be {}", name, flags.real(name));
  }
}

void DifferentialTest::choose_tolerances(const Program& converted) {
  const Rounding before(source_);
  const Rounding after(converted);
  result_.precision = std::min(before.precision, after.precision);
  const auto is_rounded = [](const Program& program) { return program.metadata.contains(rounded_weights.first); };
  const bool rounds_again = flags_->is_given("precision") && flags_->text("precision") == "float16";
  if (is_rounded(converted) && (rounds_again || !is_rounded(source_)))
    result_.precision = std::min(result_.precision, DType::Float16);
  Tolerance& tolerance = result_.tolerance = Tolerance::for_precision(result_.precision);
  tolerance.relative = flags_->real("rtol");
  if (flags_->is_given("atol")) tolerance = {.relative = tolerance.relative, .absolute = flags_->real("atol")};
  if (flags_->is_given("atol") || flags_->is_given("rtol")) return;

  // A quantised activation that lies near a tie moves by a whole step at the least change in rounding.
  const int weight_bits = after.compressed_elements > before.compressed_elements ? after.weight_bits : Rounding::exact;
  const double loss = std::min(std::ldexp(16, -std::min(weight_bits, before.activation_bits)), 0.5);
  if (loss > tolerance.of_peak) result_.lossy_tolerance = {tolerance.relative, loss, tolerance.absolute};
}

Trial DifferentialTest::trial_of(const std::string& path, const DataSet& data) {
  Trial trial{printable(path), at(path, [&] { return match_inputs(source_, data.inputs); })};
  const Tensors given = options_.is_edited ? Tensors() : expected_outputs(source_, data, !options_.is_cut);
  try {
    trial.expected = at("the source does not run on " + path, [&] { return run(source_, trial.inputs); });
  } catch (const Error& error) {
    if (given.empty()) throw;
    result_.notes.emplace_back(error.what());
  }
  const Tolerance tolerance = result_.lossy_tolerance.value_or(result_.tolerance);
  const bool source_strays = !given.empty() && !trial.expected.empty() && !all_agree(trial.expected, given, tolerance);
  if (given.empty() || (source_strays && is_random_)) {
    if (!data.outputs.empty() || source_strays)
      result_.notes.push_back(fmt::format("the expected outputs of {} do not apply to this source", trial.description));
    return trial;
  }
  if (source_strays) {
    result_.cause = fmt::format("the source itself, as graphmill runs it, does not give the expected outputs of {}",
                                trial.description);
  }
  result_.reference = "the expected outputs";
  trial.expected = given;
  return trial;
}

const Trial* DifferentialTest::run_trials(const Program& converted, Verification& result) const {
  result.outputs =
      map(source_.outputs(), [](const Program::Output& output) { return Verification::Output{output.name}; });
  const Trial* first_wrong = nullptr;
  for (const Trial& trial : trials_) {
    Tensors actual;
    try {
      const PortMapping mapping(source_, converted, options_.pairing);
      actual = mapping.outputs_like(run_within_limits(converted, mapping.inputs_for(trial.inputs)), trial.expected);
    } catch (const Error& error) {
      result.failure = fmt::format("the converted model fails on {}: {}", trial.description, error.what());
      result.outputs.clear();
      return &trial;
    }
    for (std::size_t i = 0; i < actual.size(); ++i) {
      Difference difference = compare(actual[i], trial.expected[i], result.tolerance);
      const bool is_same = difference.fault.empty();
      if (!is_same && result.lossy_tolerance)
        difference = compare(actual[i], trial.expected[i], *result.lossy_tolerance);
      const Verdict verdict = is_same ? Verdict::Same : difference.fault.empty() ? Verdict::Close : Verdict::Differs;
      result.outputs[i].verdict = std::max(result.outputs[i].verdict, verdict);
      result.outputs[i].difference.include(difference);
      if (verdict == Verdict::Differs && !first_wrong) first_wrong = &trial;
    }
  }
  return first_wrong;
}

void DifferentialTest::locate(const Program& converted, const Trial& trial, const Verification& found) {
  if (!found.failure.empty()) return;
  Values wrong;
  for (std::size_t i = 0; Value* output : source_.body().outputs()) {
    if (found.outputs[i++].verdict == Verdict::Differs) wrong.push_back(output);
  }
  const Tensors inputs = PortMapping(source_, converted, options_.pairing).inputs_for(trial.inputs);
  result_.departure = first_divergence({source_, trial.inputs}, {converted, inputs}, wrong,
                                       result_.lossy_tolerance.value_or(result_.tolerance));
}

/// The program just after the pass at fault also has more of the source's values left to compare.
void DifferentialTest::blame(const Program& converted, const Trial& wrong, const Replay& replay) {
  trials_ = {wrong};
  if (replay) {
    Program program = clone(source_);
    replay(program, [&](const PassRecord& record, const Program& changed) {
      Verification interim{.tolerance = result_.tolerance, .lossy_tolerance = result_.lossy_tolerance};
      if (!record.changed || !result_.pass.empty() || !run_trials(changed, interim)) return;
      result_.pass = record.pass;
      locate(changed, wrong, interim);
    });
    if (!result_.pass.empty()) return;
    result_.cause = "the results are right after every pass, so the fault is in writing the files or in reading them";
  }
  locate(converted, wrong, result_);
}

Verification DifferentialTest::check(Program converted, const Replay& replay) {
  result_ = {.reference = options_.is_edited ? "the source as the rules edited it" : "the source"};
  fix_seeds(converted);
  choose_tolerances(converted);
  std::optional<PortMapping> mapping;
  try {
    mapping.emplace(source_, converted, options_.pairing).symbols();
  } catch (const Error& error) {
    result_.failure = fmt::format("the converted model has another interface: {}", error.what());
    return result_;
  }

  trials_ = map(iota(0, std::ssize(data_)), [&](int64_t i) { return trial_of(flags_->texts("data")[i], data_[i]); });
  if (trials_.empty()) trials_ = seeded_trials(source_, *mapping, flags_->integer("seed"), result_.notes);
  for (const Trial& trial : trials_) {
    at(trial.description, [&] { mapping->inputs_for(trial.inputs); });
    result_.trials.push_back(trial.description);
  }
  if (is_random_) result_.notes.emplace_back("the random ops of both models were made to draw the same numbers");
  if (converted.outputs().size() > source_.outputs().size())
    result_.notes.emplace_back("the outputs that the source lacks were not compared");

  const Trial* wrong = run_trials(converted, result_);
  if (!wrong) result_.cause.clear();
  if (wrong && result_.cause.empty()) blame(converted, Trial(*wrong), replay);
  return result_;
}

}  // namespace graphmill
