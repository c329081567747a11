#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "ir/program.h"
#include "support/file.h"

namespace graphmill {

/// How `--max-size` stores one weight.
struct WeightChoice {
  std::string name;
  std::string scheme;
  int64_t bytes;
  double noise;  // that it is estimated to add to the outputs
};

/// The data of `--calibrate`, and what passes learn from it. Once that is saved, a later conversion gives the same
/// bytes without the data.
class Calibration {
 public:
  using Samples = std::vector<Tensors>;
  using Lesson = std::vector<Constant>;

  /// `read` gives the samples as inputs of a program, in whatever state the passes have left it.
  explicit Calibration(std::function<Samples(const Program&)> read) : read_(std::move(read)) {}
  /// What `save` wrote.
  explicit Calibration(const Path& file);
  void save(const Path& file) const;

  bool has_data() const { return read_ != nullptr; }
  bool is_used() const { return !lessons_.empty(); }

  /// What `study` makes of the samples, or once made of them for this very program and `subject`. Without data it
  /// refuses any other, such as a model that has been trained further. The lesson's parts have the given `types`.
  Lesson learn(const Program& program, std::string_view subject, const Types& types,
               const std::function<Lesson(const Samples&)>& study);

  std::vector<WeightChoice> choices;

 private:
  std::function<Samples(const Program&)> read_;
  Path file_;
  std::map<std::string, Lesson> lessons_;  // by the hash of their program and subject
};

}  // namespace graphmill
