#pragma once

#include <fmt/format.h>

#include <cstdint>
#include <functional>
#include <string>
#include <utility>

namespace graphmill {

/// Where one conversion's messages go. The default drops them.
class Log {
 public:
  enum class Level : std::uint8_t { Detail, Info, Warning };
  using Sink = std::function<void(Level, const std::string&)>;

  Log() = default;
  explicit Log(Sink sink) : sink_(std::move(sink)) {}

  void write(Level level, const std::string& message) const {
    if (sink_) sink_(level, message);
  }
  template <class... Args>
  void detail(fmt::format_string<Args...> format, Args&&... args) const {
    write(Level::Detail, fmt::format(format, std::forward<Args>(args)...));
  }
  template <class... Args>
  void info(fmt::format_string<Args...> format, Args&&... args) const {
    write(Level::Info, fmt::format(format, std::forward<Args>(args)...));
  }
  template <class... Args>
  void warn(fmt::format_string<Args...> format, Args&&... args) const {
    write(Level::Warning, fmt::format(format, std::forward<Args>(args)...));
  }

 private:
  Sink sink_;
};

}  // namespace graphmill
