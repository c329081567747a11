#include "formats/json/document.h"

#include <nlohmann/json.hpp>
#include <unordered_map>

#include "formats/text/text_file.h"
#include "support/text.h"

namespace graphmill {
namespace {

using Kind = JsonNode::Kind;
constexpr auto npos = std::string_view::npos;

/// The length of the comment, string, word or single character that `text` starts with.
std::size_t token_length(std::string_view text) {
  if (text.starts_with("//")) return std::min(text.find('\n'), text.size());
  if (text.starts_with("/*")) return text.find("*/", 2) == npos ? 1 : text.find("*/", 2) + 2;
  if (text[0] != '"') return std::clamp<std::size_t>(text.find_first_of(" \t\n,:[]{}\"/"), 1, text.size());
  std::size_t end = 1;
  while (end < text.size() && text[end] != '"') end += text[end] == '\\' ? 2 : 1;
  return std::min(end + 1, text.size());
}

/// The text with the liberties that we allow written over, byte for byte. The parser gives no positions, so this also
/// notes the token that each of its events will stand for.
struct StrictText {
  explicit StrictText(std::string_view loose) : text(loose) {
    std::size_t previous = npos;
    bool comma_follows_value = false;
    for (std::size_t offset = 0, length = 0; offset < loose.size(); offset += length) {
      length = token_length(loose.substr(offset));
      const std::string_view token = loose.substr(offset, length);
      if (trim(token).empty()) continue;
      if (token[0] == '/' && length > 1) {
        overwrite(offset, length, "");
        continue;
      }
      const bool closes = token == "]" || token == "}";
      if (closes && comma_follows_value) overwrite(previous, 1, "");
      if (token == "NaN" || token == "Infinity" || token == "-Infinity") overwrite(offset, length, "0");
      if (!closes && token != "," && token != ":") tokens.push_back(token);
      comma_follows_value = token == "," && previous != npos && loose[previous] != '[' && loose[previous] != '{';
      previous = offset;
    }
  }

  void overwrite(std::size_t offset, std::size_t length, std::string_view with) {
    text.replace(offset, length, fmt::format("{:{}}", with, length));
  }

  std::string text;
  std::vector<std::string_view> tokens;
};

class Collector final : public nlohmann::json_sax<nlohmann::json> {
 public:
  Collector(JsonNode::Document& document, const std::vector<std::string_view>& tokens)
      : document_(document), next_token_(tokens.begin()) {}

  bool null() override { return add_literal(Kind::Null); }
  bool boolean(bool) override { return add_literal(Kind::Bool); }
  bool number_integer(number_integer_t) override { return add_literal(Kind::Number); }
  bool number_unsigned(number_unsigned_t) override { return add_literal(Kind::Number); }
  bool number_float(number_float_t, const string_t&) override { return add_literal(Kind::Number); }
  bool string(string_t& content) override { return add(Kind::String, content); }
  bool binary(binary_t&) override { return false; }
  bool start_array(std::size_t) override { return open(Kind::Array); }
  bool start_object(std::size_t) override { return open(Kind::Object); }
  bool end_array() override { return close(); }
  bool end_object() override { return close(); }

  bool key(string_t& key) override {
    key_ = key;
    key_offset_ = take_token();
    const auto [first, is_new] = open_.back().keys.try_emplace(key, key_offset_);
    if (!is_new) {
      fail_at(key_offset_, fmt::format("the key {} is given twice, first at {}; keep one", quote(key),
                                       document_.position(first->second)));
    }
    return true;
  }

  bool parse_error(std::size_t bytes_read, const std::string&, const nlohmann::json::exception& error) override {
    std::string_view cause = error.what();  // "[json.exception...] parse error at ... - unexpected ','; expected..."
    cause.remove_prefix(cause.find(" - ") != npos ? cause.find(" - ") + 3 : cause.find("] ") + 2);
    fail_at(bytes_read - 1, fmt::format("not valid JSON: {}", printable(cause.substr(0, 200))));
  }

 private:
  struct Container {
    std::size_t index;
    std::unordered_map<std::string, std::size_t> keys;
  };

  std::size_t take_token() { return std::to_address(next_token_++->begin()) - document_.text.data(); }

  bool add_literal(Kind kind) { return add(kind, *next_token_); }

  bool add(Kind kind, std::string_view text) {
    auto& entries = document_.entries;
    const std::size_t parent = open_.empty() ? 0 : open_.back().index;
    const bool is_member = !open_.empty() && entries[parent].kind == Kind::Object;
    const std::size_t offset = take_token();
    if (!open_.empty()) entries[parent].children.push_back(entries.size());
    entries.push_back({kind, is_member ? key_offset_ : offset, parent, std::exchange(key_, {}), std::string(text)});
    return true;
  }

  bool open(Kind kind) {
    add(kind, "");
    open_.push_back({document_.entries.size() - 1});
    if (open_.size() > JsonNode::deepest_nesting) {
      fail_at(document_.entries.back().offset, fmt::format("nested more than {} deep", JsonNode::deepest_nesting));
    }
    return true;
  }

  bool close() {
    open_.pop_back();
    return true;
  }

  [[noreturn]] void fail_at(std::size_t offset, std::string_view message) const {
    throw Error(fmt::format("{}: {}", document_.position(offset), message), document_.status);
  }

  JsonNode::Document& document_;
  std::vector<std::string_view>::const_iterator next_token_;
  std::vector<Container> open_;
  std::string key_;
  std::size_t key_offset_ = 0;
};

}  // namespace

JsonNode::Document::Document(std::string_view bytes, std::string source, ExitStatus status)
    : source(std::move(source)), status(status) {
  try {
    text = decode_text(bytes);
    require(!trim(text).empty(), "the file is empty, where JSON is expected");
  } catch (const Error& error) {
    throw Error(fmt::format("{}: {}", this->source, error.what()), status);
  }
  const StrictText strict(text);
  Collector collector(*this, strict.tokens);
  nlohmann::json::sax_parse(strict.text, &collector);
}

std::string JsonNode::Document::position(std::size_t offset) const {
  const std::string_view before = std::string_view(text).substr(0, offset);
  const std::string_view line = before.substr(before.rfind('\n') + 1);
  const auto characters = std::ranges::count_if(line, [](char byte) { return (byte & 0xC0) != 0x80; });
  return fmt::format("{}:{}:{}", source, std::ranges::count(before, '\n') + 1, characters + 1);
}

}  // namespace graphmill
