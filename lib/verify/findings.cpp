#include "verify/findings.h"

#include <cmath>

#include "support/text.h"

namespace graphmill {
namespace {

std::string_view word_for(Verdict verdict) {
  return verdict == Verdict::Same ? "same" : verdict == Verdict::Close ? "close" : "differs";
}

std::string in_words(const Tolerance& tolerance) {
  const std::string rest = tolerance.of_peak > 0 ? fmt::format("{:g}% of the output's largest", 100 * tolerance.of_peak)
                                                 : fmt::format("{:g}", tolerance.absolute);
  return fmt::format("within {:g}% of each value plus {}", 100 * tolerance.relative, rest);
}

Json to_json(const Tolerance& tolerance) {
  Json json = Json::object();
  return json.set("relative", tolerance.relative).set("of_peak", tolerance.of_peak).set("absolute", tolerance.absolute);
}

Json to_json(const Verification::Output& output) {
  Json json = Json::object();
  json.set("name", output.name).set("verdict", word_for(output.verdict));
  json.set("largest_error", output.difference.largest_error).set("psnr", output.difference.psnr());
  if (output.verdict == Verdict::Differs) json.set("fault", output.difference.fault);
  return json;
}

std::string table_of(const std::vector<Verification::Output>& outputs) {
  std::size_t width = std::string_view("output").size();
  for (const auto& output : outputs) width = std::max(width, printable(output.name).size());
  std::string text = fmt::format("  {:{}}  largest error      PSNR  verdict\n", "output", width);
  for (const auto& [name, verdict, difference] : outputs) {
    const double psnr = difference.psnr();
    const std::string decibels = std::isfinite(psnr) ? fmt::format("{:.1f} dB", psnr) : psnr > 0 ? "exact" : "none";
    text += fmt::format("  {:{}}  {:13.3g}  {:>8}  {}\n", printable(name), width, difference.largest_error, decibels,
                        word_for(verdict));
  }
  return text;
}

}  // namespace

bool Verification::passed() const {
  return failure.empty() && std::ranges::count(outputs, Verdict::Differs, &Output::verdict) == 0;
}

void Verification::require_passed() const {
  if (passed()) return;
  Texts lines{"the results differ"};
  if (!failure.empty()) lines.push_back(failure);
  for (const auto& [name, verdict, difference] : outputs) {
    if (verdict == Verdict::Differs) lines.push_back(fmt::format("the output {} {}", quote(name), difference.fault));
  }
  if (departure) {
    const auto& [node, value, fault] = *departure;
    lines.push_back(fmt::format("first departure: {} {}{}", printable(node.type),
                                quote(node.name.empty() ? value : node.name),
                                fault.empty() ? "" : fmt::format(", whose result {}", fault)));
  }
  if (!pass.empty()) lines.push_back("caused by the pass " + pass);
  if (!cause.empty()) lines.push_back(cause);
  throw Error(fmt::format("{}", fmt::join(lines, "\n  ")), ExitStatus::ResultsDiffer);
}

std::string summary_text(const Verification& verification) {
  const auto& lossy = verification.lossy_tolerance;
  std::string text = fmt::format("ran {} against {}\n", verification.subject, verification.reference);
  if (!verification.trials.empty()) text += fmt::format("  inputs: {}\n", fmt::join(verification.trials, "; "));
  if (verification.failure.empty()) {
    text += fmt::format("  same: {}, in {}\n", in_words(verification.tolerance), verification.precision);
    if (lossy) text += fmt::format("  close: {}, which allows for quantisation\n", in_words(*lossy));
    text += table_of(verification.outputs);
  }
  for (const std::string& note : verification.notes) text += fmt::format("  note: {}\n", note);
  return text;
}

Json to_json(const Verification& verification) {
  Json json = Json::object();
  json.set("passed", verification.passed()).set("subject", verification.subject);
  json.set("reference", verification.reference).set("inputs", verification.trials);
  json.set("precision", name_of(verification.precision)).set("tolerance", to_json(verification.tolerance));
  if (verification.lossy_tolerance) json.set("lossy_tolerance", to_json(*verification.lossy_tolerance));
  json.set("outputs", map(verification.outputs, [](const Verification::Output& output) { return to_json(output); }));
  json.set("notes", verification.notes);
  if (!verification.failure.empty()) json.set("failure", verification.failure);
  if (const auto& departure = verification.departure) {
    json.set("first_departure", Json::object()
                                    .set("node", departure->node.name)
                                    .set("type", departure->node.type)
                                    .set("value", departure->value));
  }
  if (!verification.pass.empty()) json.set("pass", verification.pass);
  if (!verification.cause.empty()) json.set("cause", verification.cause);
  return json;
}

}  // namespace graphmill
