#include "formats/text/text_file.h"

#include <algorithm>

#include "support/error.h"
#include "support/text.h"

namespace graphmill {
namespace {

void append_utf8(std::string& text, std::uint32_t code) {
  const int trailing = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
  const std::uint32_t lead = trailing == 0 ? 0 : 0xFF80U >> trailing;
  text += static_cast<char>(lead | code >> (6 * trailing));
  for (int i = trailing - 1; i >= 0; --i) text += static_cast<char>(0x80 | (code >> (6 * i) & 0x3F));
}

/// A lone surrogate comes out as malformed UTF-8, for the caller to find.
std::string from_utf16(std::string_view bytes, bool big_endian) {
  require(bytes.size() % 2 == 0, "this is not UTF-8 text, nor whole UTF-16 text; save it as UTF-8");
  const auto unit = [&](std::size_t i) -> std::uint32_t {
    if (i >= bytes.size()) return 0;
    return static_cast<unsigned char>(bytes[i + !big_endian]) << 8 | static_cast<unsigned char>(bytes[i + big_endian]);
  };
  std::string text;
  for (std::size_t i = 0; i < bytes.size(); i += 2) {
    std::uint32_t code = unit(i);
    if (code >> 10 == 0x36 && unit(i + 2) >> 10 == 0x37) {
      i += 2;
      code = 0x10000 + ((code & 0x3FF) << 10 | (unit(i) & 0x3FF));
    }
    append_utf8(text, code);
  }
  return text;
}

std::string from_any_encoding(std::string_view bytes) {
  // Without a mark, UTF-16 shows by the zero half of its first character.
  if (bytes.starts_with("\xFF\xFE") || bytes.find('\0') == 1) return from_utf16(bytes, false);
  if (bytes.starts_with("\xFE\xFF") || bytes.starts_with('\0')) return from_utf16(bytes, true);
  return std::string(bytes);
}

}  // namespace

std::string decode_text(std::string_view bytes) {
  constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
  const std::string encoded = from_any_encoding(bytes);
  std::string_view rest = encoded;
  while (rest.starts_with(byte_order_mark)) rest.remove_prefix(byte_order_mark.size());
  std::string text;
  text.reserve(rest.size());
  while (!rest.empty()) {
    if (rest.starts_with("\r\n")) rest.remove_prefix(1);
    const std::size_t length = utf8_length(rest);
    if (length == 0 || rest[0] == '\0') {
      fail("line {} is not UTF-8 text (it has the byte {}); save the file as UTF-8", std::ranges::count(text, '\n') + 1,
           printable(rest.substr(0, 1)));
    }
    text += rest[0] == '\r' ? "\n" : rest.substr(0, length);
    rest.remove_prefix(length);
  }
  return text;
}

std::string read_text_file(const Path& path) {
  const std::string bytes = read_file(path);
  return at(path.string(), [&] { return decode_text(bytes); });
}

}  // namespace graphmill
