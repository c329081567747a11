#include "support/log.h"

#include <spdlog/formatter.h>
#include <spdlog/logger.h>
#include <spdlog/sinks/base_sink.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <algorithm>
#include <array>

namespace graphmill {
namespace {

/// In the order of Log::Level.
constexpr std::array levels{spdlog::level::debug, spdlog::level::info, spdlog::level::warn};

spdlog::level::level_enum spdlog_level(Log::Level level) { return levels[static_cast<std::size_t>(level)]; }

class CallbackSink final : public spdlog::sinks::base_sink<spdlog::details::null_mutex> {
 public:
  explicit CallbackSink(Log::Sink callback) : callback_(std::move(callback)) {}

 protected:
  void sink_it_(const spdlog::details::log_msg& message) override {
    const auto level = static_cast<Log::Level>(std::ranges::find(levels, message.level) - levels.begin());
    if (callback_) callback_(level, fmt::to_string(message.payload));
  }
  void flush_() override {}

 private:
  Log::Sink callback_;
};

/// The message alone, or after "warning: ".
class LineFormatter final : public spdlog::formatter {
 public:
  void format(const spdlog::details::log_msg& message, spdlog::memory_buf_t& line) override {
    fmt::format_to(std::back_inserter(line), "{}{}\n", message.level == spdlog::level::warn ? "warning: " : "",
                   message.payload);
  }
  std::unique_ptr<spdlog::formatter> clone() const override { return std::make_unique<LineFormatter>(); }
};

}  // namespace

class Log::Logger : public spdlog::logger {
 public:
  explicit Logger(Sink sink) : logger("graphmill", std::make_shared<CallbackSink>(std::move(sink))) {
    set_level(spdlog_level(Level::Detail));
    set_error_handler([](const std::string&) { throw; });  // a sink may throw to stop the conversion
  }
};

Log::Log(Sink sink) : logger_(std::make_shared<Logger>(std::move(sink))) {}

Log Log::to_standard_error(Level least, Sink before) {
  const auto lines = std::make_shared<spdlog::sinks::stderr_sink_mt>();
  lines->set_formatter(std::make_unique<LineFormatter>());
  Log log(std::move(before));
  log.logger_->sinks().push_back(lines);
  log.logger_->set_level(spdlog_level(least));
  return log;
}

void Log::write(Level level, const std::string& message) const {
  if (logger_) logger_->log(spdlog_level(level), spdlog::string_view_t(message));
}

}  // namespace graphmill
