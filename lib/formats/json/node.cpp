#include "formats/json/node.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "formats/json/document.h"
#include "support/lists.h"
#include "support/parse_number.h"
#include "support/text.h"

namespace graphmill {
namespace {

std::string_view describe(JsonNode::Kind kind) {
  constexpr std::array names{"null", "true or false", "a number", "a string", "a list [...]", "an object {...}"};
  return names[static_cast<std::size_t>(kind)];
}

bool same_key(std::string_view a, std::string_view b) {
  const auto plain = [](char c) { return c == '-' ? '_' : (c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c); };
  return std::ranges::equal(a, b, {}, plain, plain);
}

/// "1e6" and "8.0" are whole numbers too, as far as a double tells them from their neighbours.
template <class Integer>
std::optional<Integer> parse_whole(std::string_view text) {
  if (const std::optional<Integer> whole = parse_number<Integer>(text)) return whole;
  const double real = parse_real(text).value_or(NAN);
  if (std::trunc(real) != real || std::abs(real) >= 0x1p53 || (std::is_unsigned_v<Integer> && real < 0)) return {};
  return static_cast<Integer>(real);
}

}  // namespace

JsonNode JsonNode::read(const Path& path, ExitStatus status) {
  try {
    return parse(read_file(path), path.string(), status);
  } catch (const Error& error) {
    throw Error(error.what(), status);
  }
}

JsonNode JsonNode::parse(std::string_view bytes, std::string source, ExitStatus status) {
  return {std::make_shared<const Document>(bytes, std::move(source), status), 0};
}

JsonNode JsonNode::with_strings(const std::function<std::string(const JsonNode&)>& change) const {
  const auto copy = std::make_shared<Document>(*document_);
  for (std::size_t i = 0; i < copy->entries.size(); ++i) {
    if (copy->entries[i].kind == Kind::String) copy->entries[i].text = change({document_, i});
  }
  return {copy, index_};
}

JsonNode::Kind JsonNode::kind() const { return document_->entries[index_].kind; }

const std::string& JsonNode::key() const { return document_->entries[index_].key; }

bool JsonNode::boolean() const {
  const std::string word = lower_case(trim(document_->entries[index_].text));
  if (word != "true" && word != "false") fail_expecting(describe(Kind::Bool));
  return word == "true";
}

std::int64_t JsonNode::integer() const {
  const auto number = parse_whole<std::int64_t>(trim(document_->entries[index_].text));
  if (!number) fail_expecting("a whole number of at most 64 bits");
  return *number;
}

std::uint64_t JsonNode::unsigned_integer() const {
  const auto number = parse_whole<std::uint64_t>(trim(document_->entries[index_].text));
  if (!number) fail_expecting("a whole number, not negative");
  return *number;
}

double JsonNode::real() const {
  const auto number = parse_real(trim(document_->entries[index_].text));
  if (!number) fail_expecting(describe(Kind::Number));
  return *number;
}

const std::string& JsonNode::string() const {
  if (!is_string()) fail_expecting(describe(Kind::String));
  return text();
}

const std::string& JsonNode::text() const {
  if (is_null() || is_array() || is_object()) fail_expecting("a string, a number, true or false");
  return document_->entries[index_].text;
}

std::vector<JsonNode> JsonNode::children(Kind wanted) const {
  if (kind() != wanted) fail_expecting(describe(wanted));
  return map(document_->entries[index_].children, [&](std::size_t child) { return JsonNode(document_, child); });
}

std::vector<JsonNode> JsonNode::items() const { return children(Kind::Array); }

std::vector<JsonNode> JsonNode::one_or_more() const { return is_array() ? items() : std::vector{*this}; }

std::vector<JsonNode> JsonNode::members() const { return children(Kind::Object); }

std::optional<JsonNode> JsonNode::find(std::string_view key) const {
  if (!is_object()) fail_expecting(describe(Kind::Object));
  std::optional<JsonNode> found;
  for (const std::size_t child : document_->entries[index_].children) {
    if (!same_key(document_->entries[child].key, key)) continue;
    const JsonNode member(document_, child);
    if (found) member.fail("the key {} is given twice, first as {}; keep one", quote(key), quote(found->key()));
    found = member;
  }
  return found && found->is_null() ? std::nullopt : found;
}

JsonNode JsonNode::operator[](std::string_view key) const {
  const std::optional<JsonNode> member = find(key);
  if (!member) fail("the key {} is missing", quote(key));
  return *member;
}

void JsonNode::check_keys(const std::vector<std::string>& known) const {
  for (const JsonNode& member : members()) {
    const auto matches = [&](std::string_view name) { return same_key(name, member.key()); };
    if (!matches("$schema") && std::ranges::none_of(known, matches)) {
      member.raise(unknown_name("key", member.key(), known));
    }
  }
}

std::string JsonNode::place() const {
  const auto& entries = document_->entries;
  std::string path;
  for (std::size_t index = index_; index != 0; index = entries[index].parent) {
    const Document::Entry& parent = entries[entries[index].parent];
    const auto position = std::ranges::lower_bound(parent.children, index) - parent.children.begin();
    path.insert(0, parent.kind == Kind::Array ? fmt::format("[{}]", position) : "." + printable(entries[index].key));
  }
  const std::string position = document_->position(entries[index_].offset);
  return path.empty() ? position : fmt::format("{}: {}", position, path.substr(path.starts_with('.')));
}

void JsonNode::raise(std::string_view message) const {
  throw Error(fmt::format("{}: {}", place(), message), document_->status);
}

void JsonNode::fail_expecting(std::string_view wanted) const {
  const std::string spelled = document_->entries[index_].text.substr(0, 60);
  if (is_array() || is_object()) fail("expected {}, not {}", wanted, describe(kind()));
  fail("expected {}, not {}", wanted, is_string() ? quote(spelled) : printable(spelled));
}

Json to_json(const JsonNode& node) {
  using Kind = JsonNode::Kind;
  switch (node.kind()) {
    case Kind::Null: return {};
    case Kind::Bool: return node.boolean();
    case Kind::Number: return parse_integer(node.text()) ? Json(node.integer()) : Json(node.real());
    case Kind::String: return node.string();
    case Kind::Array: return map(node.items(), [](const JsonNode& item) { return to_json(item); });
    default: break;
  }
  Json object = Json::object();
  for (const JsonNode& member : node.members()) object.set(member.key(), to_json(member));
  return object;
}

}  // namespace graphmill
