#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "formats/json/writer.h"
#include "support/error.h"
#include "support/file.h"

namespace graphmill {

/// A value in a JSON document that a person may have typed, which knows its place there. Copies are cheap, and keep
/// the document alive.
///
/// Comments, trailing commas, bare NaN and Infinity and any encoding of text_file.h are accepted. A key that is given
/// twice is refused. Every error names the place, and has the exit status that the document was opened with.
class JsonNode {
 public:
  enum class Kind : std::uint8_t { Null, Bool, Number, String, Array, Object };
  static constexpr std::size_t deepest_nesting = 512;

  static JsonNode read(const Path& path, ExitStatus status);
  /// `source` stands for the file's name in errors.
  static JsonNode parse(std::string_view bytes, std::string source, ExitStatus status);

  Kind kind() const;
  bool is_null() const { return kind() == Kind::Null; }
  bool is_string() const { return kind() == Kind::String; }
  bool is_array() const { return kind() == Kind::Array; }
  bool is_object() const { return kind() == Kind::Object; }

  /// These four take a value in quotes too. None rounds: 2.0 is an integer, and 2.5 is an error.
  bool boolean() const;
  std::int64_t integer() const;
  std::uint64_t unsigned_integer() const;
  double real() const;
  const std::string& string() const;
  /// A string's content, or a number or a bool as it is spelled: what a flag would hold.
  const std::string& text() const;

  std::vector<JsonNode> items() const;
  /// An array's items, or else this value alone.
  std::vector<JsonNode> one_or_more() const;

  /// An object's values in the order of the file, for keys that the user chooses.
  std::vector<JsonNode> members() const;
  const std::string& key() const;

  /// For keys that we define: letter case is ignored, `-` is `_`, and a null is as good as absent.
  std::optional<JsonNode> find(std::string_view key) const;
  JsonNode operator[](std::string_view key) const;
  /// Refuses any other key, with the nearest of these. "$schema", which editors use, is always allowed.
  void check_keys(const std::vector<std::string>& known) const;

  /// The same value in a copy of the document, each of whose strings is what `change` gives for it.
  JsonNode with_strings(const std::function<std::string(const JsonNode&)>& change) const;

  /// "graph.json:12:7: ops[3].inputs". It takes time to spell, so leave it for errors.
  std::string place() const;

  template <class... Args>
  [[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... args) const {
    raise(fmt::format(format, std::forward<Args>(args)...));
  }
  /// Runs `work`, and makes any error from it an error at this place.
  template <class Work>
  decltype(auto) blame(const Work& work) const {
    try {
      return work();
    } catch (const Error& error) {
      raise(error.what());
    }
  }

  struct Document;

 private:
  JsonNode(std::shared_ptr<const Document> document, std::size_t index)
      : document_(std::move(document)), index_(index) {}

  std::vector<JsonNode> children(Kind wanted) const;
  [[noreturn]] void raise(std::string_view message) const;
  [[noreturn]] void fail_expecting(std::string_view wanted) const;

  std::shared_ptr<const Document> document_;
  std::size_t index_;
};

/// The same value, as standard JSON.
Json to_json(const JsonNode& node);

}  // namespace graphmill
