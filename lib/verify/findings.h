#pragma once

#include <optional>
#include <string>
#include <vector>

#include "formats/json/writer.h"
#include "verify/divergence.h"

namespace graphmill {

/// `Close` is outside the tolerance of the precision, but still serves: its noise is within the limit, or it passes the
/// user's gates.
enum class Verdict : std::uint8_t { Same, Close, Differs };
std::string_view word_for(Verdict verdict);

/// What came of running a converted model beside its source.
struct Verification {
  struct GateResult {
    std::string measure;
    double value;
    double limit;
    bool passed;
  };
  struct Output {
    std::string name;  // in the source
    Verdict verdict = Verdict::Same;
    Difference difference;  // over all trials
    double noise = 0;       // of its worst part: see verify/noise.h
    std::vector<GateResult> gates;
  };

  /// The worst of the outputs'.
  Verdict verdict() const;
  bool passed() const;
  /// Adds what was found of one more function, under its name unless that is empty.
  void include(const std::string& function, const Verification& found);
  /// Throws an error with the exit status for a difference, which says where it starts and what caused it.
  void require_passed() const;

  std::string subject;    // what was run
  std::string reference;  // what it was compared with
  Texts trials;
  DType precision = DType::Float32;
  Tolerance tolerance;
  std::optional<Tolerance> lossy_tolerance;
  std::vector<Output> outputs;
  Texts notes;

  // On a difference:
  std::string failure;                  // why the converted model gave no results
  std::optional<Divergence> departure;  // by its released name, which reports use too
  std::string pass;                     // the first after which the results are wrong
  std::string cause;                    // in words, where it is not a pass
  std::vector<Culprit> layers;          // that add most of the error, worst first
  std::string advice;

  std::optional<double> noise_limit;  // where verdicts heed the noise
};

std::string summary_text(const Verification& verification);
Json to_json(const Verification& verification);

}  // namespace graphmill
