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

std::size_t first_wrong(const Rounding& source, const std::vector<Snapshot>& snapshots,
                        const std::function<bool(const Snapshot&, bool)>& is_wrong) {
  const auto loses_digits = [&](std::size_t i) {
    return snapshots[i].rounding != (i == 0 ? source : snapshots[i - 1].rounding);
  };
  std::size_t low = 0;  // all before it are right
  std::size_t high = snapshots.size();
  while (low < high) {
    // The last pass that loses digits on purpose is the likeliest: try just before it, and then just after.
    std::size_t probe = std::midpoint(low, high - 1);
    for (std::size_t i = low; i <= high && i < snapshots.size(); ++i) {
      if (loses_digits(i)) probe = i > low ? i - 1 : i;
    }
    if (is_wrong(snapshots[probe], probe == low)) {
      high = probe;
    } else {
      low = probe + 1;
    }
  }
  return low;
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
