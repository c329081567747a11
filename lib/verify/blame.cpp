#include "verify/blame.h"

#include "support/text.h"

namespace graphmill {
namespace {

/// A regular expression for the names of some layers, in a shell's quotes.
std::string quoted_pattern(const std::vector<Culprit>& layers) {
  const Texts alternatives = map(layers, [](const Culprit& layer) {
    std::string pattern;
    for (const char letter : printable(layer.name)) {
      if (std::string_view(R"(\.+*?()|[]{}^$)").find(letter) != std::string_view::npos) pattern += '\\';
      pattern += letter == '\'' ? '.' : letter;
    }
    return pattern;
  });
  return fmt::format("'{}'", fmt::join(alternatives, "|"));
}

}  // namespace

std::size_t first_wrong(const std::vector<Snapshot>& snapshots, const std::function<bool(const Program&)>& is_wrong,
                        const std::function<bool(const Program&, const Program&)>& goes_wrong) {
  const auto goes_wrong_at = [&](std::size_t i) { return goes_wrong(snapshots[i - 1].program, snapshots[i].program); };
  // The steps that lose digits on purpose are the likeliest.
  for (std::size_t i = snapshots.size() - 1; i > 0; --i) {
    if (snapshots[i].rounding != snapshots[i - 1].rounding && goes_wrong_at(i)) return i;
  }
  const auto is_right = [&](const Snapshot& snapshot) { return !is_wrong(snapshot.program); };
  const std::size_t first = std::partition_point(snapshots.begin(), snapshots.end() - 1, is_right) - snapshots.begin();
  if (first > 0) goes_wrong_at(first);
  return first;
}

std::string advice_for(const Rounding& right, const Rounding& wrong, const Verification& found, bool can_skip) {
  const auto or_spare_layers = [&](std::string_view option) {
    if (found.pass.empty() || found.layers.empty()) return std::string();
    return fmt::format(", or spare those layers with --pass-option {}.{}={}", found.pass, option,
                       quoted_pattern(found.layers));
  };
  if (wrong.compressed_elements > right.compressed_elements) {
    if (found.pass == "fit_to_size") return "give a larger --max-size, or more varied data to --calibrate";
    return "use more bits, let --max-size and --calibrate choose them" + or_spare_layers("exclude");
  }
  if (wrong.quantises_activations && !right.quantises_activations)
    return "give more varied data to --calibrate" + or_spare_layers("exclude");
  if (wrong.precision < right.precision)
    return "give typical inputs to --calibrate, use --precision float32" + or_spare_layers("skip_ops_by_name");
  if (wrong.has_rounded_weights && !right.has_rounded_weights) return "use --precision float32";
  if (found.pass.empty()) return "";
  return can_skip ? fmt::format("convert with --skip-pass {}, and please report this", found.pass)
                  : "please report this, with the model if you can";
}

}  // namespace graphmill
