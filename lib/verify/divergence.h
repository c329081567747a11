#pragma once

#include <optional>
#include <string>
#include <unordered_map>

#include "eval/compare.h"
#include "eval/interpreter.h"

namespace graphmill {

/// Where a converted program starts to go wrong.
struct Divergence {
  Origin node;  // of the source
  std::string value;
  std::string fault;
};

using Departure = Divergence;  // as released

struct Execution {
  const Program& program;
  const Tensors& inputs;
};

/// A layer of the converted program, by a name that the passes' filters take, and its share of the error.
struct Culprit {
  std::string name;
  std::string type;
  double share;
};

/// Compares the inner values of a converted program with those of its source, as far as they have kept their names.
/// The source may itself be a step on the way.
class Trace {
 public:
  Trace(const Program& source, const Program& converted);

  /// Is shown each value of one run of the converted program.
  void observe(const Value& value, const Constant& content);
  /// Is then shown those of the source on the same sample, and compares the ones that lead to its `wrong` outputs.
  ValueObserver comparer(const Values& wrong, const Tolerance& tolerance);

  /// The first value that diverges among those that lead to the source's `wrong` outputs without agreeing again on the
  /// way, as a mask does that softmax makes harmless.
  std::optional<Divergence> first_divergence(const Values& wrong) const;
  /// The few layers across which the relative error grows most. Where some have compressed weights, only those count.
  std::vector<Culprit> culprits() const;

 private:
  struct Twin {
    const Value* value;
    Constant content;
  };

  const Program* source_;
  const Program* converted_;
  std::unordered_map<std::string, const Value*> originals_;  // by name; null for one that several have
  std::unordered_map<const Value*, Twin> twins_;             // of the source's values
  std::unordered_map<const Value*, std::string> faults_;     // likewise; empty where the twin agrees
  std::unordered_map<const Value*, double> errors_;          // of the twins: squared, and relative to their size
};

/// Runs both, and asks their Trace.
std::optional<Divergence> first_divergence(const Execution& source, const Execution& converted, const Values& wrong,
                                           const Tolerance& tolerance);

}  // namespace graphmill
