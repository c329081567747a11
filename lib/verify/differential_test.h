#pragma once

#include <functional>
#include <vector>

#include "pipeline/pass_pipeline.h"
#include "verify/findings.h"
#include "verify/judge.h"
#include "verify/trials.h"
#include "verify/user_data.h"

namespace graphmill {

/// `--data`, `--gate`, `--rtol`, `--atol` and `--seed`.
std::vector<Setting> verification_flags();

/// Runs converted programs beside one source.
class DifferentialTest {
 public:
  struct Options {
    Pairing pairing = Pairing::ByPosition;
    bool is_cut = false;     // so expected outputs count only by name
    bool is_edited = false;  // by rules, so they do not count at all
    bool takes_data = true;  // `--data` and `--gate` are for the default function alone
    Progress progress;
    bool has_edited_outputs = false;  // by a backend, with the same effect as rules
  };
  /// Runs the conversion's passes again.
  using Replay = std::function<void(Program& source, const PassPipeline::Observer&)>;

  /// Checks the flags.
  DifferentialTest(Program source, const Settings& flags, Options options);

  const Program& source() const { return source_; }
  const Progress& progress() const { return options_.progress; }

  /// With `replay`, a difference is traced to its pass.
  Verification check(Program converted, const Replay& replay = {});

 private:
  /// How one program did on some trials.
  struct Outcome {
    bool is_wrong() const;

    std::string failure;
    std::vector<Verification::Output> outputs;
    const Trial* example = nullptr;  // the first that is wrong by itself, if any is
  };

  std::vector<Trial> trials_of(const std::vector<Sample>& samples);
  bool agree(const Tensors& own, const Tensors& given) const;
  /// `observe` sees the run of the first trial.
  Outcome run_trials(const Program& converted, std::span<const Trial> trials, const ValueObserver& observe = {}) const;
  void blame(const Program& converted, const Trial* example, const Replay& replay);
  /// Whether the results go wrong from one program to the next. If they do, it enters where.
  bool trace_step(const Program& before, const Program& after, std::span<const Trial> trials);

  Program source_;
  const Settings* flags_;
  Options options_;
  bool is_random_;
  std::vector<Gate> gates_;
  // Of the check that is under way:
  std::optional<Judge> judge_;
  std::vector<Trial> trials_;
  Verification result_;
};

}  // namespace graphmill
