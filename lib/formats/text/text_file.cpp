#include "formats/text/text_file.h"

#include <absl/strings/str_replace.h>
#include <simdutf.h>

#include <algorithm>
#include <cstring>

#include "support/error.h"
#include "support/text.h"

namespace graphmill {
namespace {

/// A byte-order mark decides. Text has no zero character, so a zero byte in the first is as good as a mark.
simdutf::encoding_type encoding_of(std::string_view bytes) {
  if (bytes.starts_with('\0')) return simdutf::UTF16_BE;
  if (bytes.substr(0, 2).ends_with('\0')) return simdutf::UTF16_LE;
  return simdutf::BOM::check_bom(bytes.data(), bytes.size());
}

std::string to_utf8(std::string_view bytes) {
  const simdutf::encoding_type encoding = encoding_of(bytes);
  if (encoding != simdutf::UTF16_LE && encoding != simdutf::UTF16_BE) return std::string(bytes);
  std::u16string units(bytes.size() / 2, 0);
  std::memcpy(units.data(), bytes.data(), units.size() * 2);
  std::string text(units.size() * 3, '\0');
  text.resize(encoding == simdutf::UTF16_LE
                  ? simdutf::convert_utf16le_to_utf8(units.data(), units.size(), text.data())
                  : simdutf::convert_utf16be_to_utf8(units.data(), units.size(), text.data()));
  require(bytes.size() % 2 == 0 && !text.empty(), "this is not UTF-8 text, nor whole UTF-16 text; save it as UTF-8");
  return text;
}

}  // namespace

std::string decode_text(std::string_view bytes) {
  constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
  std::string text = to_utf8(bytes);
  std::size_t start = 0;
  while (std::string_view(text).substr(start).starts_with(byte_order_mark)) start += byte_order_mark.size();
  text.erase(0, start);
  absl::StrReplaceAll({{"\r\n", "\n"}, {"\r", "\n"}}, &text);

  const std::size_t valid =
      std::min(simdutf::validate_utf8_with_errors(text.data(), text.size()).count, text.find('\0'));
  if (valid < text.size()) {
    fail("line {} is not UTF-8 text (it has the byte {}); save the file as UTF-8",
         std::ranges::count(text.substr(0, valid), '\n') + 1, printable(text.substr(valid, 1)));
  }
  return text;
}

std::string read_text_file(const Path& path) {
  const std::string bytes = read_file(path);
  return at(path.string(), [&] { return decode_text(bytes); });
}

}  // namespace graphmill
