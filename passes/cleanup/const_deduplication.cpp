#include <map>

#include "pipeline/pass.h"
#include "tensor/constant_pool.h"

namespace graphmill::passes {
namespace {

bool merge_equal_constants(Program& program, const Settings& options, const Context&) {
  std::map<std::pair<DType, Ints>, Values> by_type;
  for (Value* value : program.constants()) {
    if (value->constant()->size() >= options.integer("const_threshold"))
      by_type[{value->dtype(), value->constant()->shape()}].push_back(value);
  }
  bool changed = false;
  for (const auto& [type, values] : by_type) {
    ConstantPool<Value*> pool(values.size() > 1);
    for (Value* value : values) {
      Value* first = pool.intern(*value->constant(), [&] { return value; });
      if (first == value) continue;
      value->replace_uses_with(*first);
      changed = true;
    }
  }
  return changed;
}

}  // namespace

/// f(w1), g(w2)  =>  f(w1), g(w1), where w1 and w2 have the same bits. Only constants that agree in their type and in
/// a few elements are compared.
Pass const_deduplication() {
  return {"const_deduplication",
          "Stores equal constants once.",
          {{"const_threshold", 100, "The fewest elements that a constant must have."}},
          merge_equal_constants};
}

}  // namespace graphmill::passes
