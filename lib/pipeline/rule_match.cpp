#include "pipeline/rule_match.h"

#include <re2/re2.h>

#include <set>

#include "formats/json/attributes.h"
#include "ir/module_paths.h"
#include "support/text.h"

namespace graphmill {
namespace {

Texts names_at(const JsonNode& node, std::string_view key) {
  const std::optional<JsonNode> names = node.find(key);
  return names ? map(names->one_or_more(), [](const JsonNode& name) { return lower_case(name.string()); }) : Texts();
}

bool is_among(const Texts& names, std::string_view name) { return names.empty() || contains(names, lower_case(name)); }

/// The value of an attribute, or of a constant operand that holds one number or a list of integers.
std::optional<Attribute> setting_of(const Op& op, const std::string& name) {
  if (const Attribute* attribute = find_attribute(op.attributes(), name)) return *attribute;
  if (!op.def().has_operand(name) || !op.has(name) || !op.is_constant(name)) return std::nullopt;
  if (op.rank(name) == 1 && is_integer(op.dtype(name))) return op.ints(name);
  if (op.constant(name).size() != 1) return std::nullopt;
  return is_float(op.dtype(name)) ? Attribute(op.tensor(name).item<float>()) : Attribute(op.integer(name));
}

bool has_setting(const Op& op, const NamedAttribute& wanted) {
  const std::optional<Attribute> found = setting_of(op, wanted.name);
  try {
    return found && Setting{wanted.name, *found}.accept(wanted.value) == *found;
  } catch (const Error&) {  // of another kind
    return false;
  }
}

}  // namespace

RuleMatch::RuleMatch(const JsonNode& node)
    : ops_(names_at(node, "op")),
      source_ops_(names_at(node, "source_op")),
      picks_nodes_(ops_.empty() && !node.find("pattern")) {
  node.check_keys({"op", "source_op", "name", "attributes", "pattern", "next", "first"});
  if (const auto pattern = node.find("pattern")) pattern_ = pattern->blame([&] { return Pattern(pattern->string()); });
  if (const auto name = node.find("name")) {
    name_ = std::make_shared<const RE2>(name->string(), RE2::Quiet);
    if (!name_->ok()) name->fail("not a regular expression: {}", printable(name_->error()));
  }
  if (const auto attributes = node.find("attributes")) attributes_ = read_attributes(*attributes);
  if (const auto next = node.find("next")) next_ = std::make_shared<const RuleMatch>(*next);
  if (const auto first = node.find("first")) takes_first_only_ = first->boolean();
}

bool RuleMatch::holds(const Op& op) const {
  if (!is_among(ops_, op.name()) || !is_among(source_ops_, op.origin().type.empty() ? op.name() : op.origin().type))
    return false;
  if (name_ && !goes_by(op.label(), [&](std::string_view name) { return RE2::FullMatch(name, *name_); })) return false;
  if (!std::ranges::all_of(attributes_, [&](const NamedAttribute& wanted) { return has_setting(op, wanted); }))
    return false;
  const auto is_next = [&](Op* user) {
    return next_->pattern_.match(*user, [&](const auto&) { return next_->holds(*user); });
  };
  return !next_ || std::ranges::any_of(op.results(), [&](const Value* result) {
    return std::ranges::any_of(result->users(), is_next);
  });
}

std::string RuleMatch::hint(const Program& program) const {
  std::set<std::string> ops;
  std::set<std::string> source_ops;
  program.body().walk([&](const Op& op) {
    ops.insert(op.name());
    source_ops.insert(op.origin().type.empty() ? op.name() : op.origin().type);
  });
  const auto missing = [](std::string_view kind, const Texts& wanted, const std::set<std::string>& present) {
    const bool is_present =
        std::ranges::any_of(present, [&](const std::string& name) { return is_among(wanted, name); });
    return is_present || wanted.empty()
               ? ""
               : ": in this model, " + unknown_name(kind, wanted[0], Texts(present.begin(), present.end()));
  };
  return missing("op", ops_, ops) + missing("source_op", source_ops_, source_ops);
}

}  // namespace graphmill
