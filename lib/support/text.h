#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace graphmill {

std::string lower_case(std::string_view text);
std::string_view trim(std::string_view text);
std::vector<std::string_view> split_text(std::string_view text, char separator);

/// The number that the whole of `text` spells.
std::optional<std::int64_t> parse_integer(std::string_view text);
std::optional<double> parse_real(std::string_view text);

/// The length of the UTF-8 character that `text` starts with, or 0 if it is malformed.
std::size_t utf8_length(std::string_view text);

/// The text with each malformed byte spelled `\xNN`.
std::string well_formed(std::string_view text);

/// Text from a model, made safe for a terminal or a report. Each byte becomes `\xNN` if it is malformed, or is part of
/// a control character, of a mark that reorders or breaks a line, or of a character that XML forbids.
std::string printable(std::string_view text);

/// `printable`, in double quotes, with `"` and `\` escaped: the original can be read back.
std::string quote(std::string_view text);

/// `[A-Za-z_][A-Za-z0-9_]*`
bool is_identifier(std::string_view text);

/// "44.7 MB", in powers of 1000.
std::string human_bytes(std::uint64_t bytes);

/// "8MB", "1.5 GB", "100MiB" or "4096". Anything else is a usage error.
std::int64_t parse_bytes(std::string_view text);

/// "48%", "0.52%".
std::string percent(double share);

/// "1 op", "2 ops".
std::string counted(std::uint64_t count, std::string_view noun);

/// The message for a name that is none of `choices`: it gives the nearest, and the list unless that is very long.
std::string unknown_name(std::string_view kind, std::string_view name, std::span<const std::string> choices);

}  // namespace graphmill
