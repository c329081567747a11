#include "ir/captures.h"

#include <unordered_set>

namespace graphmill {
namespace {

void find_captures(const Op& owner, std::unordered_set<const Value*>& seen, Values& captured) {
  const auto define = [&](const Values& values) { seen.insert(values.begin(), values.end()); };
  const auto read = [&](const Values& values) {
    for (Value* value : values) {
      if (value && !value->constant() && seen.insert(value).second) captured.push_back(value);
    }
  };
  for (const auto& block : owner.blocks()) {
    define(block->inputs());
    for (const Op& op : *block) {
      read(op.operands());
      find_captures(op, seen, captured);
      define(op.results());
    }
    read(block->outputs());
  }
}

}  // namespace

Values captured_by(const Op& op) {
  std::unordered_set<const Value*> seen;
  Values captured;
  find_captures(op, seen, captured);
  return captured;
}

}  // namespace graphmill
