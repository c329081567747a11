#pragma once

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cstdint>
#include <exception>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

namespace graphmill {

enum class ExitStatus : std::uint8_t { Done = 0, BadModel = 1, BadUsage = 2, ResultsDiffer = 3 };

/// Every failure that a user can cause. Its text names the place, the cause and the way out.
class Error : public std::exception {
 public:
  explicit Error(std::string message, ExitStatus status = ExitStatus::BadModel)
      : message_(std::move(message)), status_(status) {}
  /// Its text is "the cause; the way out".
  Error(std::string cause, std::string_view way_out) : Error(std::move(cause)) {
    way_out_size_ = way_out.size();
    if (!way_out.empty()) message_.append("; ").append(way_out);
  }

  const char* what() const noexcept override { return message_.c_str(); }
  ExitStatus status() const { return status_; }
  void add_place(std::string_view place) { message_ = fmt::format("{}: {}", place, message_); }

  /// The whole text, unless the way out was given apart.
  std::string cause() const { return message_.substr(0, message_.size() - (way_out_size_ ? way_out_size_ + 2 : 0)); }
  std::string way_out() const { return message_.substr(message_.size() - way_out_size_); }

  /// A constant's elements could not be read. That says nothing about the op that wanted them.
  bool is_failed_read() const { return is_failed_read_; }
  void mark_as_failed_read() { is_failed_read_ = true; }

 private:
  std::string message_;
  ExitStatus status_;
  std::size_t way_out_size_ = 0;
  bool is_failed_read_ = false;
};

/// The model is broken or unsupported.
template <class... Args>
[[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... args) {
  throw Error(fmt::format(format, std::forward<Args>(args)...));
}

/// A flag or a configuration file is wrong.
template <class... Args>
[[noreturn]] void fail_usage(fmt::format_string<Args...> format, Args&&... args) {
  throw Error(fmt::format(format, std::forward<Args>(args)...), ExitStatus::BadUsage);
}

template <class... Args>
void require(bool condition, fmt::format_string<Args...> format, Args&&... args) {
  if (!condition) fail(format, std::forward<Args>(args)...);
}

/// Runs `work`, and puts `place` before any error from it. A place that costs to spell may be a function.
template <class Place, class Work>
decltype(auto) at(const Place& place, const Work& work) {
  try {
    return work();
  } catch (Error& error) {
    if constexpr (std::is_invocable_v<Place>) {
      error.add_place(place());
    } else {
      error.add_place(place);
    }
    throw;
  }
}

}  // namespace graphmill
