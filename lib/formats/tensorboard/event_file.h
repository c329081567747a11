#pragma once

#include <map>
#include <string>

#include "support/file.h"
#include "tensor/tensor.h"

namespace graphmill {

namespace events {
class Event;
class Entry;
}  // namespace events

/// A new TensorBoard event file in a folder. Each tag counts its own steps, so that a loop draws a curve.
class EventFile {
 public:
  explicit EventFile(const Path& folder);

  void add_scalar(const std::string& tag, const Tensor& value);
  void add_tensor(const std::string& tag, const Tensor& value);
  /// Of the finite elements.
  void add_histogram(const std::string& tag, const Tensor& values);
  /// [batch, channels, height, width], drawn one below another. Channels that are not grey, RGB or RGBA are averaged.
  /// uint8 and [0, 1] are shown as they are, and any other range is stretched to fit.
  void add_images(const std::string& tag, const Tensor& images);
  void close() { file_.close(); }

 private:
  void add(const std::string& tag, events::Entry entry);
  void append(events::Event event);

  OutputFile file_;
  std::uint64_t size_ = 0;
  std::map<std::string, int64_t> steps_;
};

}  // namespace graphmill
