#include "apps/graphmill/commands/terminal.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <cstdlib>
#include <memory>

namespace graphmill {
namespace {

constexpr char status_mark = '\r';  // at the start of a message

std::string_view environment(const char* name) {
  const char* value = std::getenv(name);
  return value ? value : "";
}

bool is_terminal(std::FILE* stream) { return ::isatty(::fileno(stream)) != 0 && environment("TERM") != "dumb"; }

/// A line that the next one replaces, and that leaves no trace.
class StatusLine {
 public:
  ~StatusLine() { show(""); }

  void show(std::string_view text) {
    if (text.empty() && !is_shown_) return;
    winsize size{};
    const int columns = ::ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
    std::fputs(fmt::format("\r{:.{}}\x1b[K", text, columns - 1).c_str(), stderr);
    is_shown_ = !text.empty();
  }

 private:
  bool is_shown_ = false;
};

}  // namespace

Log standard_error(Log::Level least) {
  const bool shows_progress = is_terminal(stderr);
  return Log([=, status = std::make_shared<StatusLine>()](Log::Level level, const std::string& message) {
    if (level < least) return;
    if (message.starts_with(status_mark)) return shows_progress ? status->show(message.substr(1)) : void();
    status->show("");
    fmt::print(stderr, "{}{}\n", level == Log::Level::Warning ? "warning: " : "", message);
  });
}

void show_progress(const Log& log, std::size_t done, std::size_t total, std::string_view activity) {
  constexpr std::size_t width = 24;
  if (done >= total) return log.info("{}", status_mark);
  log.info("{}[{:{}}] {}/{} {}", status_mark, std::string(width * done / total, '='), width, done, total, activity);
}

bool takes_colour(std::FILE* stream) { return is_terminal(stream) && environment("NO_COLOR").empty(); }

}  // namespace graphmill
