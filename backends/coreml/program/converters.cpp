#include "backends/coreml/program/converters.h"
#include "backends/coreml/lowerings.h"

namespace graphmill::to_coreml {

MilConverters::MilConverters(Target target, bool in_float16) : target_(target), in_float16_(in_float16) {
  for (const auto add_converters :
       {add_compressed_converters, add_control_converters, add_elementwise_converters, add_image_converters,
        add_indexing_converters, add_layer_converters, add_layout_converters, add_recurrent_converters,
        add_reduction_converters, add_slicing_converters, add_window_converters}) {
    add_converters(*this);
  }
}

void MilConverters::add(OpDefs defs, const Converter& converter) {
  for (const OpDef& def : defs) converters_[&def] = converter;
}

MilCall MilConverters::call_for(const Op& op) const {
  const auto converter = converters_.find(&op.def());
  object_unless(converter != converters_.end(), "Core ML has no equivalent of {}", op.name());
  for (const Value* result : op.results()) check_type(result->type());
  MilCall call(op, target_);
  converter->second(call);
  return call;
}

Objection MilConverters::objection(const Op& op) const {
  return catch_objection([&] {
    call_for(op);
    return Objection();
  });
}

Exprs MilConverters::lower(Rewriter& op) const { return lower_with(lowerings, op); }

}  // namespace graphmill::to_coreml
