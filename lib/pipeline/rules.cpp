#include "pipeline/rules.h"

namespace graphmill {
Recipe::Rule read_rule(const JsonNode& node, std::size_t) { node.fail("no rules"); }
}  // namespace graphmill
