#include "batch/reports.h"

#include <array>

#include "formats/json/writer.h"
#include "support/version.h"

namespace graphmill::batch {
namespace {

using Kind = Outcome::Kind;
constexpr std::array kind_names{"not run", "converted", "skipped", "failed", "differs", "timed out", "crashed"};

std::string_view name_of(Kind kind) { return kind_names[static_cast<std::size_t>(kind)]; }

std::string model_of(const Outcome& outcome) { return printable(outcome.job->request.source.model.string()); }

std::string output_of(const Outcome& outcome) { return printable(outcome.job->request.output.string()); }

Texts log_lines(const Outcome& outcome) {
  return outcome.log.empty() ? Texts() : map(split_text(trim(outcome.log), '\n'), printable);
}

std::string error_of(const Outcome& outcome) {
  const Texts lines = log_lines(outcome);
  const auto first = std::ranges::find_if(lines, [](const std::string& line) { return line.starts_with("error: "); });
  return first == lines.end() || !outcome.is_failure() ? "" : first->substr(std::size("error:"));
}

/// XML and Markdown both read character references.
std::string escaped(std::string_view text, std::string_view special = "<>&\"") {
  std::string result;
  for (const char c : text) result += contains(special, c) ? fmt::format("&#{};", int{c}) : std::string(1, c);
  return result;
}

std::string cell(std::string_view text) { return escaped(text, "<>&|\\`*_[]~$@:"); }

std::string junit_case(const Outcome& outcome) {
  const std::string log = escaped(fmt::format("{}", fmt::join(log_lines(outcome), "\n")));
  std::string body = log.empty() ? "" : fmt::format("<system-out>{}</system-out>", log);
  if (outcome.is_failure()) {
    body = fmt::format(R"(<failure type="{}" message="{}">{}</failure>)", name_of(outcome.kind),
                       escaped(error_of(outcome)), log);
  } else if (outcome.kind != Kind::Converted) {
    body = fmt::format(R"(<skipped message="{}"/>)", outcome.kind == Kind::Skipped ? "up to date" : "not run");
  }
  return fmt::format("  <testcase classname=\"{}\" name=\"{}\" time=\"{:.3f}\">{}</testcase>\n",
                     escaped(model_of(outcome)), escaped(output_of(outcome)), outcome.seconds, body);
}

}  // namespace

std::string outcome_text(const Outcome& outcome, bool in_colour) {
  std::string text = fmt::format("{:<9}", name_of(outcome.kind));
  if (in_colour) text = fmt::format("\x1b[{}m{}\x1b[0m", outcome.is_failure() ? 31 : 32, text);
  text += " " + output_of(outcome);
  if (outcome.kind != Kind::Skipped) text += fmt::format(" ({:.2f} s)", outcome.seconds);
  for (const std::string& line : log_lines(outcome)) text += "\n  " + line;
  return text;
}

std::string tally_text(const Outcomes& outcomes) {
  Texts parts;
  for (const Kind kind :
       {Kind::Converted, Kind::Skipped, Kind::Failed, Kind::Differs, Kind::TimedOut, Kind::Crashed, Kind::NotRun}) {
    const auto count = std::ranges::count(outcomes, kind, &Outcome::kind);
    if (count > 0) parts.push_back(fmt::format("{} {}", count, name_of(kind)));
  }
  return fmt::format("{}{}{}", counted(outcomes.size(), "job"), parts.empty() ? "" : ": ", fmt::join(parts, ", "));
}

std::string json_report(const Outcomes& outcomes) {
  const auto describe = [](const Outcome& outcome) {
    return Json::object()
        .set("model", outcome.job->request.source.model.string())
        .set("output", outcome.job->request.output.string())
        .set("status", name_of(outcome.kind))
        .set("seconds", outcome.seconds)
        .set("output_bytes", outcome.bytes ? Json(*outcome.bytes) : Json())
        .set("verdict", outcome.verdict.empty() ? Json() : outcome.verdict)
        .set("error", outcome.is_failure() ? Json(error_of(outcome)) : Json())
        .set("log", log_lines(outcome));
  };
  return Json::object().set("graphmill", version()).set("jobs", map(outcomes, describe)).dump();
}

std::string junit_report(const Outcomes& outcomes) {
  const auto failures = std::ranges::count_if(outcomes, &Outcome::is_failure);
  const auto converted = std::ranges::count(outcomes, Kind::Converted, &Outcome::kind);
  return fmt::format(
      "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
      "<testsuite name=\"graphmill\" tests=\"{}\" failures=\"{}\" errors=\"0\" skipped=\"{}\">\n{}</testsuite>\n",
      outcomes.size(), failures, std::ssize(outcomes) - failures - converted, fmt::join(map(outcomes, junit_case), ""));
}

std::string markdown_report(const Outcomes& outcomes) {
  Outcomes failures_first = outcomes;
  std::ranges::stable_partition(failures_first, &Outcome::is_failure);
  std::string text =
      tally_text(outcomes) +
      "\n\n| Status | Model | Output | Seconds | Error | Size | Verdict |\n|---|---|---|--:|---|--:|---|\n";
  for (const Outcome& outcome : failures_first) {
    text += fmt::format("| {} | {} | {} | {:.2f} | {} | {} | {} |\n", name_of(outcome.kind), cell(model_of(outcome)),
                        cell(output_of(outcome)), outcome.seconds, cell(error_of(outcome)),
                        outcome.bytes ? human_bytes(*outcome.bytes) : "", cell(outcome.verdict));
  }
  return text;
}

}  // namespace graphmill::batch
