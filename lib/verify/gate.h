#pragma once

#include "eval/compare.h"
#include "verify/measures.h"
#include "verify/trials.h"

namespace graphmill {

/// A user's own test of an output: `--gate logits:top1=0.9`.
class Gate {
 public:
  /// The gates that one word sets: without a name, one for each float output. A fault in it is a usage error.
  static std::vector<Gate> parse(const std::string& word, const Program& source);

  /// What the samples so far come to.
  struct Reading {
    void include(const Reading& other);

    measures::Mean mean;
    double least = HUGE_VAL;
  };

  Reading read(const Trial& trial, const Tensors& actual) const;
  /// NaN if the samples gave nothing to measure. `difference` is that of the gate's output.
  double value(const Reading& reading, const Difference& difference) const;
  bool passes(double value) const { return is_upper_limit() ? value <= limit : value >= limit; }
  bool is_upper_limit() const { return kind_ == Kind::Divergence || kind_ == Kind::Perplexity; }
  /// Whether it can compare outputs whose shapes differ.
  bool takes_any_count() const { return kind_ == Kind::Boxes; }

  std::string measure;  // as it was spelled
  double limit = 0;
  Ints outputs;  // several only for boxes

 private:
  enum class Kind : std::uint8_t { Cosine, Psnr, TopK, Divergence, Perplexity, Boxes };

  void parse_measure(std::string_view text);
  int64_t class_axis(const Tensor& scores) const;

  Kind kind_ = Kind::Cosine;
  int64_t k_ = 1;
  std::string detail_;  // after an @: the axis of the classes, or the layout of the boxes
};

}  // namespace graphmill
