#include "verify/findings.h"

#include <cmath>

#include "support/text.h"

namespace graphmill {
namespace {

std::string in_words(const Tolerance& tolerance) {
  const std::string rest = tolerance.of_peak > 0 ? fmt::format("{:g}% of the output's largest", 100 * tolerance.of_peak)
                                                 : fmt::format("{:g}", tolerance.absolute);
  return fmt::format("within {:g}% of each value plus {}", 100 * tolerance.relative, rest);
}

Json to_json(const Tolerance& tolerance) {
  Json json = Json::object();
  return json.set("relative", tolerance.relative).set("of_peak", tolerance.of_peak).set("absolute", tolerance.absolute);
}

/// What no number can say.
std::string_view mismatch_of(const Difference& difference) {
  return difference.has_other_shape ? "wrong shape" : std::isinf(difference.largest_error) ? "NaN or inf" : "";
}

constexpr int64_t most_shown = 4;

/// All of a few, in their order, and else the worst.
std::vector<Verification::Output> worth_showing(std::vector<Verification::Output> outputs) {
  if (std::ssize(outputs) <= most_shown) return outputs;
  std::ranges::stable_sort(outputs, std::greater(), [](const Verification::Output& output) {
    const double psnr = output.difference.psnr();
    return std::tuple(output.verdict, !output.gates.empty(), std::isnan(psnr) ? HUGE_VAL : -psnr);
  });
  return sublist(outputs, 0, most_shown - 1);
}

Json to_json(const Verification::Output& output) {
  Json json = Json::object();
  json.set("name", output.name).set("verdict", word_for(output.verdict));
  json.set("largest_error", output.difference.largest_error)
      .set("psnr", output.difference.psnr())
      .set("noise", output.noise);
  json.set("gates", map(output.gates, [](const Verification::GateResult& gate) {
             return Json::object()
                 .set("measure", gate.measure)
                 .set("value", gate.value)
                 .set("limit", gate.limit)
                 .set("passed", gate.passed);
           }));
  if (output.verdict == Verdict::Differs) json.set("fault", output.difference.fault);
  if (!mismatch_of(output.difference).empty()) json.set("mismatch", mismatch_of(output.difference));
  return json;
}

std::string table_of(const std::vector<Verification::Output>& all) {
  const std::vector<Verification::Output> outputs = worth_showing(all);
  std::size_t width = std::string_view("output").size();
  for (const auto& output : outputs) width = std::max(width, printable(output.name).size());
  std::string text = fmt::format("  {:{}}  largest error      PSNR   noise  verdict\n", "output", width);
  for (const auto& [name, verdict, difference, noise, gates] : outputs) {
    const double psnr = difference.psnr();
    const std::string decibels = std::isfinite(psnr) ? fmt::format("{:.1f} dB", psnr) : psnr > 0 ? "exact" : "none";
    const std::string_view mismatch = mismatch_of(difference);
    const std::string error =
        mismatch.empty() ? fmt::format("{:.3g}", difference.largest_error) : std::string(mismatch);
    text += fmt::format("  {:{}}  {:>13}  {:>8}  {:>6}  {}", printable(name), width, error, decibels,
                        mismatch.empty() ? percent(noise) : "", word_for(verdict));
    for (const auto& gate : gates)
      text += fmt::format(", {} {:.5g} (limit {:g})", gate.measure, gate.value, gate.limit);
    text += '\n';
  }
  if (outputs.size() < all.size()) text += fmt::format("  ... and {} more, none worse\n", all.size() - outputs.size());
  return text;
}

}  // namespace

std::string_view word_for(Verdict verdict) {
  return verdict == Verdict::Same ? "same" : verdict == Verdict::Close ? "close" : "differs";
}

Verdict Verification::verdict() const {
  Verdict worst = failure.empty() ? Verdict::Same : Verdict::Differs;
  for (const Output& output : outputs) worst = std::max(worst, output.verdict);
  return worst;
}

bool Verification::passed() const { return verdict() != Verdict::Differs; }

void Verification::include(const std::string& function, const Verification& found) {
  // The tolerances and the blame are those of the first function that failed, or else of the last.
  Verification earlier = passed() ? std::exchange(*this, found) : *this;
  const auto named = [&](const std::string& text) {
    return function.empty() ? text : fmt::format("{}: {}", printable(function), text);
  };
  if (earlier.passed() && !failure.empty()) failure = named(failure);
  trials = joined(std::move(earlier.trials), map(found.trials, named));
  notes = joined(std::move(earlier.notes), map(found.notes, named));
  outputs = std::move(earlier.outputs);
  for (const Output& output : found.outputs)
    outputs.emplace_back(output).name.insert(0, function.empty() ? "" : function + "/");
}

void Verification::require_passed() const {
  if (passed()) return;
  Texts lines{"the results differ"};
  if (!failure.empty()) lines.push_back(failure);
  for (const Output& output : worth_showing(outputs)) {
    if (output.verdict == Verdict::Differs)
      lines.push_back(fmt::format("the output {} {}", quote(output.name), output.difference.fault));
  }
  if (departure) {
    const auto& [node, value, fault] = *departure;
    lines.push_back(fmt::format("first departure: {} {}{}", printable(node.type),
                                quote(node.name.empty() ? value : node.name),
                                fault.empty() ? "" : fmt::format(", whose result {}", fault)));
  }
  const auto with_share = [](const Culprit& layer) {
    return fmt::format("{} {} ({})", printable(layer.type), quote(layer.name), percent(layer.share));
  };
  if (!layers.empty())
    lines.push_back(fmt::format("most error is added by {}", fmt::join(map(layers, with_share), ", ")));
  if (!pass.empty()) lines.push_back("caused by the pass " + pass);
  if (!cause.empty()) lines.push_back(cause);
  if (!advice.empty()) lines.push_back("to mend it, " + advice);
  throw Error(fmt::format("{}", fmt::join(lines, "\n  ")), ExitStatus::ResultsDiffer);
}

std::string summary_text(const Verification& verification) {
  constexpr int64_t most_trials = 6;
  Texts trials = verification.trials;
  if (std::ssize(trials) > most_trials) trials = {fmt::format("{} and {} more", trials[0], trials.size() - 1)};
  std::string text = fmt::format("ran {} against {}\n", verification.subject, verification.reference);
  if (!trials.empty()) text += fmt::format("  inputs: {}\n", fmt::join(trials, "; "));
  if (verification.failure.empty()) {
    text += fmt::format("  same: {}, in {}\n", in_words(verification.tolerance), verification.precision);
    if (verification.lossy_tolerance && verification.noise_limit)
      text +=
          fmt::format("  close: up to {} noise, which allows for compression\n", percent(*verification.noise_limit));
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
  if (verification.noise_limit) json.set("noise_limit", *verification.noise_limit);
  json.set("outputs", map(verification.outputs, [](const Verification::Output& output) { return to_json(output); }));
  json.set("notes", verification.notes);
  if (!verification.failure.empty()) json.set("failure", verification.failure);
  if (const auto& departure = verification.departure) {
    json.set("first_departure", Json::object()
                                    .set("node", departure->node.name)
                                    .set("type", departure->node.type)
                                    .set("value", departure->value));
  }
  if (!verification.layers.empty()) {
    json.set("layers", map(verification.layers, [](const Culprit& layer) {
               return Json::object().set("name", layer.name).set("type", layer.type).set("share", layer.share);
             }));
  }
  if (!verification.advice.empty()) json.set("advice", verification.advice);
  if (!verification.pass.empty()) json.set("pass", verification.pass);
  if (!verification.cause.empty()) json.set("cause", verification.cause);
  return json;
}

}  // namespace graphmill
