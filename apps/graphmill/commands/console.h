#pragma once

#include "support/log.h"

namespace graphmill {

/// Standard error: a log, and on a terminal a progress bar, which the next message replaces.
class Console {
 public:
  /// There is no bar if `least` is Warning. With `has_progress_lines`, each step is a line in its place.
  Console(Log::Level least, bool has_progress_lines);
  ~Console() { hide_progress(); }
  Console(const Console&) = delete;
  Console& operator=(const Console&) = delete;

  const Log& log() const { return log_; }
  Log::Level least_level() const { return least_; }
  /// The bar goes once all is done.
  void show_progress(std::size_t done, std::size_t total, std::string_view activity);
  void hide_progress();

 private:
  Log::Level least_;
  Log log_;
  bool has_progress_lines_;
  bool has_bar_;
  bool is_bar_shown_ = false;
};

}  // namespace graphmill
