#pragma once

#include <fmt/format.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <utility>

namespace graphmill {

/// Where one conversion's messages go: an spdlog logger of its own, which copies share. The default drops them.
class Log {
 public:
  enum class Level : std::uint8_t { Detail, Info, Warning };
  using Sink = std::function<void(Level, const std::string&)>;

  Log() = default;
  explicit Log(Sink sink);
  /// Prints each message from `least` up as a line, after showing it to `before`.
  static Log to_standard_error(Level least, Sink before = {});

  void write(Level level, const std::string& message) const;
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
  class Logger;

  std::shared_ptr<Logger> logger_;
};

}  // namespace graphmill
