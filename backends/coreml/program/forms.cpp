#include "backends/coreml/program/forms.h"

#include "backends/coreml/program/empty_tensors.h"
#include "backends/coreml/program/high_rank.h"
#include "ops/algebra.h"

namespace graphmill::to_coreml {

Forms::Forms(Target target, bool in_float16) : target_(target), in_float16_(in_float16) {
  for (const auto add_forms : {add_compressed_forms, add_control_forms, add_elementwise_forms, add_image_forms,
                               add_indexing_forms, add_layer_forms, add_layout_forms, add_recurrent_forms,
                               add_reduction_forms, add_slicing_forms, add_window_forms}) {
    add_forms(*this);
  }
}

void Forms::add(Defs defs, const Form& form) {
  for (const OpDef& def : defs) forms_[&def] = form;
}

void Forms::add_lowering(Defs defs, const OpDef::Decomposition& lowering) {
  for (const OpDef& def : defs) lowerings_[&def].push_back(lowering);
}

Call Forms::call_for(const Op& op) const {
  const auto form = forms_.find(&op.def());
  require(form != forms_.end(), "Core ML has no equivalent of {}", op.name());
  for (const Value* result : op.results()) check_type(result->type());
  Call call(op, target_);
  form->second(call);
  return call;
}

std::string Forms::objection(const Op& op) const {
  try {
    call_for(op);
    return {};
  } catch (const Error& reason) {
    return reason.what();
  }
}

Exprs Forms::lower(Rewriter& op) const {
  if (op->result_count() == 1 && is_empty(&op->result()) && op->result().type().is_fixed())
    return op.constant(Tensor(op->result().dtype(), fixed(op->result().shape())));
  if (has_empty_data(*op)) return without_empty_data(op);
  if (has_high_rank(*op)) return at_lower_rank(op);
  const auto lowerings = lowerings_.find(&op->def());
  if (lowerings == lowerings_.end()) return {};
  for (const OpDef::Decomposition& lowering : lowerings->second) {
    if (Exprs results = lowering(op); !results.empty()) return results;
  }
  return {};
}

Exprs computed_in(Rewriter& op, DType dtype) {
  Exprs operands = op.operands();
  for (std::size_t i = 0; i < operands.size(); ++i) {
    if (operands[i] && op->def().spec_at(i).role == OperandSpec::Role::Data) operands[i] = cast_to(operands[i], dtype);
  }
  Exprs results = op.build_all(op->def(), operands, op->attributes());
  for (std::size_t i = 0; i < results.size(); ++i) results[i] = cast_to(results[i], op->result(i).dtype());
  return results;
}

Exprs bools_as_integers(Rewriter& op) { return op->dtype() == DType::Bool ? computed_in(op, DType::Int32) : Exprs(); }

}  // namespace graphmill::to_coreml
