#include "backends/coreml/lowerings.h"
#include "backends/coreml/program/converters.h"
#include "ops/coreml.h"

namespace graphmill::to_coreml {
namespace {

void convert_recurrent(MilCall& call) {
  if (call->dtype() == DType::Float16) call.need(Target::IOS17, "it in float16");
  for (const OperandSpec& operand : call->def().operands) {
    if (operand.name != "x" && !operand.name.starts_with("initial")) call.need_weight(operand.name);
  }
  call.pass_all();
  for (const auto& [name, value] : call->attributes()) call.set(name, value);
}

}  // namespace

void add_recurrent_converters(MilConverters& converters) {
  namespace native = ops::coreml;
  converters.add({native::rnn, native::gru, native::lstm}, convert_recurrent);
  add_recurrent_lowerings(converters.lowerings, converters.target());
}

}  // namespace graphmill::to_coreml
