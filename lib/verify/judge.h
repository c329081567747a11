#pragma once

#include "pipeline/settings.h"
#include "verify/findings.h"
#include "verify/gate.h"
#include "verify/noise.h"

namespace graphmill {

/// The rules by which the outputs of one converted program pass (docs/reference/verification.md).
class Judge {
 public:
  /// What has been measured, on one trial or several.
  struct Evidence {
    void include(const Evidence& other);

    std::vector<Difference> differences;  // for each output
    std::vector<Noise> noises;
    std::vector<Gate::Reading> readings;  // for each gate
  };

  Judge(const Program& source, const Program& converted, const Settings& flags, std::vector<Gate> gates);

  Evidence measure(const Trial& trial, const Tensors& actual) const;
  std::vector<Verification::Output> verdicts(const Evidence& evidence) const;

  /// Enters its limits.
  void describe(Verification& result) const;

 private:
  /// What may excuse an error beyond the tolerance.
  enum class Loss : std::uint8_t { None, Rounding, Compression };
  /// What an output holds, which decides how it can show that loss.
  enum class Values : std::uint8_t {
    Amounts,
    Levels,   // bytes: pixels or quantised numbers, which are often one step off
    Choices,  // indices or truth values, each of which is right or wrong
    Exact,    // integers that no float has a part in
  };
  struct Output {
    std::string name;
    Values values;
  };

  std::string fault_of(const Output& output, const Difference& difference, const Noise::Part& noisiest) const;

  std::vector<Output> outputs_;
  std::vector<Gate> gates_;
  DType precision_;
  Tolerance tolerance_;
  Loss loss_ = Loss::None;
};

}  // namespace graphmill
