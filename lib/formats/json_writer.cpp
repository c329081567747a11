#include "formats/json_writer.h"

#include <algorithm>
#include <cmath>

#include "support/text.h"

namespace graphmill {

Json::Json(std::string_view text) : text_("\"") {
  while (!text.empty()) {
    const auto byte = static_cast<unsigned char>(text[0]);
    const std::size_t length = utf8_length(text);
    if (length == 0) {
      text_ += fmt::format("\\\\x{:02x}", byte);
    } else if (byte == '\n') {
      text_ += "\\n";
    } else if (byte < 0x20 || byte == 0x7F) {
      text_ += fmt::format("\\u{:04x}", byte);
    } else {
      if (byte == '"' || byte == '\\') text_ += '\\';
      text_ += text.substr(0, length);
    }
    text.remove_prefix(std::max<std::size_t>(length, 1));
  }
  text_ += '"';
}

Json::Json(double number) : text_(fmt::to_string(number)) {
  if (std::isnan(number)) {
    text_ = "\"NaN\"";
  } else if (std::isinf(number)) {
    text_ = number > 0 ? "\"Infinity\"" : "\"-Infinity\"";
  } else if (text_.find_first_of(".e") == std::string::npos) {
    text_ += ".0";
  }
}

Json& Json::push(Json item) {
  children_width_ += item.text_.size() + item.children_width_ + (item.closer_ ? 1 : 0) + (empty() ? 0 : 2);
  children_.push_back(std::move(item));
  return *this;
}

Json& Json::set(std::string_view key, Json value) {
  value.text_.insert(0, Json(key).text_ + ": ");
  return push(std::move(value));
}

std::string Json::dump() const {
  std::string out;
  write_indented(out, 0);
  return out += '\n';
}

std::string Json::one_line() const {
  std::string out;
  write_line(out);
  return out;
}

void Json::write_line(std::string& out) const {
  out += text_;
  for (const Json& child : children_) {
    if (&child != children_.data()) out += ", ";
    child.write_line(out);
  }
  if (closer_) out += closer_;
}

void Json::write_indented(std::string& out, std::size_t indent) const {
  constexpr std::size_t line_width = 118;  // and a bracket and a comma
  if (empty() || indent + text_.size() + children_width_ <= line_width) return write_line(out);
  const auto is_number = [](const Json& child) { return !child.closer_ && child.text_[0] != '"'; };
  const bool fills_lines = std::ranges::all_of(children_, is_number);
  out += text_;
  std::size_t line_start = 0;
  for (const Json& child : children_) {
    const bool is_first = &child == children_.data();
    if (!is_first) out += ',';
    if (fills_lines && !is_first && out.size() - line_start + child.text_.size() <= line_width) {
      out += ' ';
    } else {
      line_start = out.size();
      out.append("\n").append(indent + 2, ' ');
    }
    child.write_indented(out, indent + 2);
  }
  out.append("\n").append(indent, ' ') += closer_;
}

}  // namespace graphmill
