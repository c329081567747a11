#include "apps/graphmill/commands/console.h"

#include "support/platform/terminal.h"

namespace graphmill {
namespace {

void replace_line(std::string_view text) {
  std::fputs(fmt::format("\r{:.{}}\x1b[K", text, platform::terminal_width(stderr) - 1).c_str(), stderr);
}

}  // namespace

Console::Console(Log::Level least, bool has_progress_lines)
    : least_(least),
      log_(Log::to_standard_error(least, [this](Log::Level, const std::string&) { hide_progress(); })),
      has_progress_lines_(has_progress_lines),
      has_bar_(!has_progress_lines && least < Log::Level::Warning && platform::is_terminal(stderr)) {}

void Console::show_progress(std::size_t done, std::size_t total, std::string_view activity) {
  constexpr std::size_t width = 24;
  if (has_progress_lines_ && done < total) fmt::print(stderr, "progress: {}/{} {}\n", done, total, activity);
  if (!has_bar_ || done >= total) return hide_progress();
  replace_line(fmt::format("[{:{}}] {}/{} {}", std::string(width * done / total, '='), width, done, total, activity));
  is_bar_shown_ = true;
}

void Console::hide_progress() {
  if (std::exchange(is_bar_shown_, false)) replace_line("");
}

}  // namespace graphmill
