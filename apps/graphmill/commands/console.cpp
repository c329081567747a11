#include "apps/graphmill/commands/console.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <cstdlib>

namespace graphmill {
namespace {

std::string_view environment(const char* name) {
  const char* value = std::getenv(name);
  return value ? value : "";
}

bool is_terminal(std::FILE* stream) { return ::isatty(::fileno(stream)) != 0 && environment("TERM") != "dumb"; }

void replace_line(std::string_view text) {
  winsize size{};
  const int columns = ::ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
  std::fputs(fmt::format("\r{:.{}}\x1b[K", text, columns - 1).c_str(), stderr);
}

}  // namespace

Console::Console(Log::Level least)
    : log_([this, least](Log::Level level, const std::string& message) {
        if (level < least) return;
        hide_progress();
        fmt::print(stderr, "{}{}\n", level == Log::Level::Warning ? "warning: " : "", message);
      }),
      has_bar_(least < Log::Level::Warning && is_terminal(stderr)) {}

void Console::show_progress(std::size_t done, std::size_t total, std::string_view activity) {
  constexpr std::size_t width = 24;
  if (!has_bar_ || done >= total) return hide_progress();
  replace_line(fmt::format("[{:{}}] {}/{} {}", std::string(width * done / total, '='), width, done, total, activity));
  is_bar_shown_ = true;
}

void Console::hide_progress() {
  if (std::exchange(is_bar_shown_, false)) replace_line("");
}

bool takes_colour(std::FILE* stream) { return is_terminal(stream) && environment("NO_COLOR").empty(); }

}  // namespace graphmill
