#include "rewrite/transposed_twins.h"

#include "tensor/constant_pool.h"
#include "tensor/deferred.h"

namespace graphmill {

std::vector<TransposedTwins> transposed_twins(const Values& constants) {
  constexpr int64_t smallest_table = 1 << 12;
  std::map<std::pair<DType, Ints>, Values> by_type;
  for (Value* value : constants) {
    const Constant& constant = *value->constant();
    if (constant.rank() == 2 && constant.size() >= smallest_table)
      by_type[{constant.dtype(), constant.shape()}].push_back(value);
  }
  std::vector<TransposedTwins> twins;
  for (const auto& [type, values] : by_type) {
    const auto& [dtype, shape] = type;
    // Of each pair, the matrix with fewer rows is the cheaper to read transposed.
    const auto others = by_type.find({dtype, {shape[1], shape[0]}});
    if (shape[0] < shape[1] || others == by_type.end()) continue;
    ConstantPool<Value*> turned;
    std::map<const Constant::Source*, Value*> by_source;  // a transpose that was only folded needs no comparing
    for (Value* other : others->second) {
      turned.intern(deferred::transposed(*other->constant(), {1, 0}), [&] { return other; });
      by_source[&other->constant()->source()] = other;
    }
    for (Value* value : values) {
      const Constant turned_back = deferred::transposed(*value->constant(), {1, 0});
      const auto known = by_source.find(&turned_back.source());
      Value* twin =
          known != by_source.end() ? known->second : turned.intern(*value->constant(), [] { return nullptr; });
      if (twin && twin != value) twins.push_back({value, twin});
    }
  }
  return twins;
}

void derive_transposed_twins(Program& program) {
  for (const auto& [tall, wide] : transposed_twins(program.constants())) {
    if (!tall->is_used() || !wide->is_used()) continue;
    Value& view = program.add_constant(deferred::transposed(*tall->constant(), {1, 0}));
    view.name = wide->name;
    view.weight_name = wide->weight_name;
    wide->replace_uses_with(view);
  }
}

}  // namespace graphmill
