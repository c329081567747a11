#pragma once

#include <map>
#include <string>
#include <vector>

#include "ir/attribute.h"

namespace graphmill {

/// An input that takes pixels from 0 to 255, as [1, channels, height, width].
struct Image {
  std::string colours = "RGB";  // or BGR, or grey

  // What the source took in their place: (pixel * scale - mean) / deviation.
  bool channels_last = false;
  double scale = 1;
  Reals mean = {0};  // for each channel, or one for all
  Reals deviation = {1};

  int64_t channels() const { return colours == "grey" ? 1 : 3; }
  /// The same, as pixel * gain + bias.
  double gain(std::size_t channel) const { return scale / deviation[channel % deviation.size()]; }
  double bias(std::size_t channel) const {
    return -mean[channel % mean.size()] / deviation[channel % deviation.size()];
  }

  /// As files hold it. One that is left out has its default.
  Attributes attributes() const;
  static Image from(const Attributes& attributes);
};

/// An output with a score for each class. Apps see a dictionary in its place, after the best class.
struct Classifier {
  std::string label_name = "classLabel";
  std::string dictionary_name = "classLabel_probs";
  Texts classes;
  bool has_numeric_classes = false;

  Attributes attributes() const;
  static Classifier from(const Attributes& attributes);
};

/// An input that takes, on each call, what an output gave on the call before. The program itself stays pure, so no pass
/// needs to know of states.
struct State {
  std::string input;
  std::string output;
};

/// The inputs and outputs of a program that are more than arrays, by their names.
struct Ports {
  std::map<std::string, Image> images;
  std::map<std::string, Classifier> classifiers;
  std::vector<State> states;

  bool empty() const { return images.empty() && classifiers.empty() && states.empty(); }

  // Each is null for a port of another kind.
  const Image* image(const std::string& input) const;
  const Classifier* classifier(const std::string& output) const;
  const State* state_read_by(const std::string& input) const;
  const State* state_written_by(const std::string& output) const;
};

}  // namespace graphmill
