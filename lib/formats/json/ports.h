#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "ir/program.h"

// What makes an input an image, or an output a classifier's. Both lie in the program's metadata under the port's
// name, so they outlive passes and every format that keeps metadata.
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
};

/// An output with a score for each class. Apps see a dictionary in its place, after the best class.
struct Classifier {
  std::string label_name = "classLabel";
  std::string dictionary_name = "classLabel_probs";
  Texts classes;
  bool has_numeric_classes = false;
};

inline constexpr std::string_view image_key_prefix = "graphmill.image.";
inline constexpr std::string_view classifier_key_prefix = "graphmill.classifier.";

inline bool is_app_feature(std::string_view key) {
  return key.starts_with(image_key_prefix) || key.starts_with(classifier_key_prefix);
}

std::optional<Image> image_at(const Program& program, const std::string& input);
std::optional<Classifier> classifier_at(const Program& program, const std::string& output);
void mark(Program& program, const std::string& input, const Image& image);
void mark(Program& program, const std::string& output, const Classifier& classifier);

/// As the metadata holds it.
std::string format_as(const Image& image);

}  // namespace graphmill
