#include "batch/variables.h"

#include <cstdlib>

#include "support/text.h"

namespace graphmill::batch {
namespace {

using Variables = std::map<std::string, std::string>;

/// A CI system gives an empty value to a variable that is not defined, so that counts as unset.
Variables read_variables(const JsonNode& declared) {
  Variables variables;
  for (const JsonNode& variable : declared.is_object() ? declared.members() : declared.one_or_more()) {
    const std::string& name = declared.is_object() ? variable.key() : variable.string();
    if (!is_identifier(name)) variable.fail("{} is no name of a variable; use letters, digits and _", quote(name));
    const char* value = std::getenv(name.c_str());
    const bool is_set = value != nullptr && *value != '\0';
    if (!is_set && (variable.is_null() || !declared.is_object()))
      variable.fail("the environment has no {0}; set it, or give a default, as in {{\"{0}\": \"value\"}}", name);
    variables[name] = is_set ? value : variable.text();
  }
  return variables;
}

std::string expanded(const JsonNode& node, const Variables& variables) {
  std::string result;
  std::string_view rest = node.string();
  for (std::size_t start = 0; (start = rest.find("${")) != std::string_view::npos;) {
    result += rest.substr(0, start);
    if (start > 0 && rest[start - 1] == '$') {  // $${ stands for ${
      rest.remove_prefix(start + 1);
      continue;
    }
    const std::size_t end = rest.find('}', start);
    if (end == std::string_view::npos) node.fail("a ${{ has no }}; write $${{ for the two characters themselves");
    const std::string name(rest.substr(start + 2, end - start - 2));
    if (!variables.contains(name)) node.fail("{} is not among the \"variables\"; add it there", quote(name));
    result += variables.at(name);
    rest.remove_prefix(end + 1);
  }
  return result.append(rest);
}

}  // namespace

JsonNode with_variables(const JsonNode& manifest) {
  const std::optional<JsonNode> declared = manifest.find("variables");
  if (!declared) return manifest;
  const Variables variables = read_variables(*declared);
  return manifest.with_strings([&](const JsonNode& node) { return expanded(node, variables); });
}

}  // namespace graphmill::batch
