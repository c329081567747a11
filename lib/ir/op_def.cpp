#include "ir/op_def.h"

#include <stdexcept>

#include "ir/builder.h"
#include "support/text.h"

namespace graphmill {

std::size_t OpDef::position_of(std::string_view operand) const {
  const auto found = std::ranges::find(operands, operand, &OperandSpec::name);
  if (found == operands.end()) throw std::logic_error(fmt::format("{} has no operand {}", name, operand));
  return found - operands.begin();
}

bool OpDef::has_operand(std::string_view operand) const {
  return std::ranges::find(operands, operand, &OperandSpec::name) != operands.end();
}

Exprs OpDef::all(const Operands& given, const Attributes& settings) const {
  for (const Operand& operand : given) {
    if (operand.expr() && *operand.expr()) return operand.expr()->builder().build_all(*this, given, settings);
  }
  fail("{} has no operand to work on", name);
}

void OpTable::add(std::string_view family, std::initializer_list<std::reference_wrapper<const OpDef>> defs) {
  for (const OpDef& def : defs) entries_[def.name] = {&def, family};
}

const OpDef* OpTable::find(std::string_view name) const {
  const auto found = entries_.find(name);
  return found == entries_.end() ? nullptr : found->second.def;
}

const OpDef& OpTable::get(std::string_view name) const {
  if (const OpDef* def = find(name)) return *def;
  throw Error(unknown_name("op", name, map(entries_, [](const auto& entry) { return std::string(entry.first); })));
}

std::string_view OpTable::family_of(const OpDef& def) const {
  return find(def.name) == &def ? entries_.at(def.name).family : "";
}

}  // namespace graphmill
