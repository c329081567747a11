#include "frontends/tensorflow/recognition.h"

#include "formats/binary/protobuf.h"
#include "support/lists.h"

namespace graphmill::from_tensorflow {
namespace {

bool starts_with_field(std::string_view head, std::initializer_list<std::string_view> fields) {
  constexpr std::size_t enough = 4096;
  const std::string text = wire::essence(head.substr(0, enough));
  return contains(fields, std::string_view(text).substr(0, text.find_first_of(":{"))) &&
         text.find_first_of(":{") != std::string::npos;
}

/// Moves past the key and the length of a field, and gives that length.
std::optional<std::size_t> enter_field(std::string_view& bytes, char key) {
  if (!bytes.starts_with(key)) return std::nullopt;
  std::size_t length = 0;
  for (std::size_t i = 1; i < std::min<std::size_t>(bytes.size(), 7); ++i) {
    length |= std::size_t{static_cast<unsigned char>(bytes[i]) & 0x7FU} << (7 * (i - 1));
    if (static_cast<unsigned char>(bytes[i]) >= 0x80) continue;
    bytes.remove_prefix(i + 1);
    return length;
  }
  return std::nullopt;
}

/// A node, which starts with its name and its op.
bool starts_with_node(std::string_view head) {
  const std::optional<std::size_t> name = enter_field(head, '\n') ? enter_field(head, '\n') : std::nullopt;
  return name && *name < head.size() && head[*name] == '\x12';
}

}  // namespace

bool is_text_form(std::string_view head) {
  return !starts_with_node(head) && !head.starts_with('\x08') &&
         starts_with_field(head, {"node", "library", "versions", "saved_model_schema_version", "meta_graphs"});
}

bool is_graph_def(std::string_view head) {
  return starts_with_node(head) || starts_with_field(head, {"node", "library", "versions"});
}

std::optional<Path> saved_model_file(const Path& model) {
  for (const char* name : {"saved_model.pb", "saved_model.pbtxt"}) {
    if (is_directory(model) && exists(model / name)) return model / name;
    if (is_regular_file(model) && model.filename() == name) return model;
  }
  return std::nullopt;
}

bool has_function_calls(const Path& saved_model) {
  constexpr std::uint64_t list_of_ops = 1 << 16;  // it comes first
  return InputFile(saved_model).text(0, list_of_ops).find("PartitionedCall") != std::string::npos;
}

}  // namespace graphmill::from_tensorflow
