#pragma once

#include <functional>
#include <vector>

#include "pipeline/pass_pipeline.h"
#include "verify/findings.h"
#include "verify/trials.h"

namespace graphmill {

/// `--data`, `--rtol`, `--atol` and `--seed`.
std::vector<Setting> verification_flags();

/// Runs converted programs beside one source.
class DifferentialTest {
 public:
  struct Options {
    Pairing pairing = Pairing::ByPosition;
    bool is_cut = false;     // so expected outputs count only by name
    bool is_edited = false;  // by rules, so they do not count at all
    bool takes_data = true;  // `--data` is for the default function alone
  };
  /// Runs the conversion's passes again.
  using Replay = std::function<void(Program& source, const PassPipeline::Observer&)>;

  /// Checks the flags and reads the data.
  DifferentialTest(Program source, const Settings& flags, Options options);

  /// With `replay`, a difference is traced to its pass.
  Verification check(Program converted, const Replay& replay = {});

 private:
  void choose_tolerances(const Program& converted);
  Trial trial_of(const std::string& path, const DataSet& data);
  /// Gives the first trial that goes wrong, if any does.
  const Trial* run_trials(const Program& converted, Verification& result) const;
  void locate(const Program& converted, const Trial& trial, const Verification& found);
  void blame(const Program& converted, const Trial& wrong, const Replay& replay);

  Program source_;
  const Settings* flags_;
  Options options_;
  bool is_random_;
  std::vector<DataSet> data_;
  std::vector<Trial> trials_;
  Verification result_;
};

}  // namespace graphmill
