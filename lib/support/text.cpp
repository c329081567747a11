#include "support/text.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <simdutf.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <map>
#include <numeric>
#include <utility>

#include "support/error.h"
#include "support/parse_number.h"

namespace graphmill {
namespace {

/// Of one well-formed character.
bool is_unsafe(std::string_view character) {
  if (character.size() == 1) return absl::ascii_iscntrl(character[0]);
  char32_t code = 0;
  if (simdutf::convert_valid_utf8_to_utf32(character.data(), character.size(), &code) != 1) return true;
  const auto within = [&](char32_t first, char32_t last) { return code >= first && code <= last; };
  const bool is_bidirectional =
      code == 0x061C || within(0x200E, 0x200F) || within(0x202A, 0x202E) || within(0x2066, 0x2069);
  const bool breaks_line = within(0x2028, 0x2029);
  const bool is_barred_from_xml = within(0xFFFE, 0xFFFF);
  return within(0x80, 0x9F) || is_bidirectional || breaks_line || is_barred_from_xml;
}

/// Spells malformed bytes, and those of each character that `is_hidden`, in hex. `special` ones get a backslash.
std::string escape(std::string_view text, bool (*is_hidden)(std::string_view), std::string_view special = "") {
  std::string result;
  while (!text.empty()) {
    const std::size_t length = utf8_length(text);
    const std::string_view character = text.substr(0, std::max<std::size_t>(length, 1));
    if (length == 0 || is_hidden(character)) {
      for (const char byte : character) result += fmt::format("\\x{:02x}", static_cast<unsigned char>(byte));
    } else {
      if (special.find(text[0]) != std::string_view::npos) result += '\\';
      result += character;
    }
    text.remove_prefix(character.size());
  }
  return result;
}

/// Swapping two neighbours, the commonest slip, counts as one edit.
std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  std::vector<std::size_t> previous = row;
  for (std::size_t i = 0; i < a.size(); ++i) {
    const std::vector<std::size_t> earlier = std::exchange(previous, row);
    row[0] = i + 1;
    for (std::size_t j = 0; j < b.size(); ++j) {
      row[j + 1] = std::min({previous[j + 1] + 1, row[j] + 1, previous[j] + (a[i] == b[j] ? 0 : 1)});
      if (i > 0 && j > 0 && a[i] == b[j - 1] && a[i - 1] == b[j]) row[j + 1] = std::min(row[j + 1], earlier[j - 1] + 1);
    }
  }
  return row.back();
}

/// Null if none is near. A comparison takes the product of the two lengths, so a very long name gets none.
const std::string* nearest_choice(std::string_view name, std::span<const std::string> choices) {
  constexpr std::size_t longest_compared = 256;
  if (name.size() > longest_compared) return nullptr;
  const std::string wanted = lower_case(name);
  const std::string* nearest = nullptr;
  std::size_t to_beat = (name.size() + 1) / 2 + 1;
  for (const std::string& choice : choices) {
    if (choice.size() >= name.size() + to_beat) continue;
    const std::size_t distance = edit_distance(wanted, lower_case(choice));
    if (distance >= to_beat) continue;
    nearest = &choice;
    to_beat = distance;
  }
  return nearest;
}

}  // namespace

std::string lower_case(std::string_view text) { return absl::AsciiStrToLower(text); }

std::string_view trim(std::string_view text) { return absl::StripAsciiWhitespace(text); }

std::vector<std::string_view> split_text(std::string_view text, char separator) {
  return absl::StrSplit(text.empty() ? "" : text, separator);  // it finds no part at all in a null view
}

std::optional<std::int64_t> parse_integer(std::string_view text) { return parse_number<std::int64_t>(text); }

std::optional<double> parse_real(std::string_view text) { return parse_number<double>(text); }

std::size_t utf8_length(std::string_view text) {
  if (text.empty()) return 0;
  if (absl::ascii_isascii(text[0])) return 1;
  const std::size_t length = std::countl_one(static_cast<unsigned char>(text[0]));
  const std::string_view character = text.substr(0, length);
  return character.size() == length && simdutf::validate_utf8(character.data(), character.size()) ? length : 0;
}

std::string well_formed(std::string_view text) {
  if (simdutf::validate_utf8(text.data(), text.size())) return std::string(text);
  return escape(text, [](std::string_view) { return false; });
}

std::string printable(std::string_view text) { return escape(text, is_unsafe); }

std::string quote(std::string_view text) { return '"' + escape(text, is_unsafe, "\"\\") + '"'; }

bool is_identifier(std::string_view text) {
  return !text.empty() && !absl::ascii_isdigit(text[0]) &&
         std::ranges::all_of(text, [](char c) { return c == '_' || absl::ascii_isalnum(c); });
}

std::string human_bytes(std::uint64_t bytes) {
  if (bytes < 1000) return counted(bytes, "byte");
  auto size = static_cast<double>(bytes) / 1000;
  for (const char* unit : {"kB", "MB"}) {
    if (size < 1000) return fmt::format("{:.1f} {}", size, unit);
    size /= 1000;
  }
  return fmt::format("{:.1f} GB", size);
}

std::int64_t parse_bytes(std::string_view text) {
  static const std::map<std::string, double> units{{"", 1},         {"b", 1},        {"k", 1e3},     {"kb", 1e3},
                                                   {"m", 1e6},      {"mb", 1e6},     {"g", 1e9},     {"gb", 1e9},
                                                   {"kib", 0x1p10}, {"mib", 0x1p20}, {"gib", 0x1p30}};
  const std::size_t end = text.find_last_of("0123456789") + 1;
  const auto unit = units.find(lower_case(trim(text.substr(end))));
  const double bytes = unit == units.end() ? 0 : parse_real(trim(text.substr(0, end))).value_or(0) * unit->second;
  if (!(bytes >= 1 && bytes < 1e18)) fail_usage("{} is not a size such as 8MB, 1.5GB or 100MiB", quote(text));
  return std::llround(bytes);
}

std::string percent(double share) {
  return fmt::format("{:.{}f}%", 100 * share, share >= 0.1 || share == 0 ? 0 : share >= 0.01 ? 1 : 2);
}

std::string counted(std::uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string unknown_name(std::string_view kind, std::string_view name, std::span<const std::string> choices) {
  constexpr std::size_t most_listed = 64;
  std::string message = fmt::format("unknown {} {}", kind, quote(name));
  if (choices.empty()) return message + "; there are none";
  if (const std::string* nearest = nearest_choice(name, choices))
    message += fmt::format(" (did you mean {}?)", quote(*nearest));
  if (choices.size() <= most_listed) message += printable(fmt::format("; choose from: {}", fmt::join(choices, ", ")));
  return message;
}

}  // namespace graphmill
