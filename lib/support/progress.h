#pragma once

#include <cstddef>
#include <functional>
#include <string_view>

namespace graphmill {

/// Tells whoever listens how far some long work has come. Call it from one thread.
struct Progress {
  void operator()(std::size_t done, std::size_t total, std::string_view activity) const {
    if (listener) listener(done, total, activity);
  }

  std::function<void(std::size_t done, std::size_t total, std::string_view activity)> listener;
};

}  // namespace graphmill
