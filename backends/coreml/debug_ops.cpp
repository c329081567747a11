#include "backends/coreml/debug_ops.h"

#include "support/text.h"
#include "support/unique_names.h"

namespace graphmill::to_coreml {
namespace {

std::string label_of(const Op& op, const Value& watched) {
  const Attribute* name = find_attribute(op.attributes(), "name");
  if (name && !name->get<std::string>().empty()) return name->get<std::string>();
  return watched.name.empty() ? op.name() : watched.name;
}

}  // namespace

bool remove_debug_ops(Program& program, bool as_outputs, const Context& context) {
  std::vector<Op*> found;
  program.body().walk([&](Op& op) {
    if (op.def().is_debug) found.push_back(&op);
  });
  if (found.empty()) return false;

  UniqueNames names;
  for (const Value* input : program.inputs()) names.claim(input->name);
  for (const Program::Output& output : program.outputs()) names.claim(output.name);
  for (Op* op : found) {
    if (op->result_count() > 0) op->result().replace_uses_with(*op->operand(0));
  }
  std::vector<Program::Output> outputs = program.outputs();
  std::size_t dropped = 0;
  for (Op* op : found) {
    const bool is_kept = as_outputs && op->result_count() == 0 && !op->parent()->owner();
    for (Value* watched : is_kept ? op->operands() : Values())
      outputs.push_back({names.claim(label_of(*op, *watched)), watched});
    dropped += is_kept ? 0 : 1;
    program.erase(*op);
  }
  program.set_outputs(outputs);
  if (dropped > 0) {
    context.log.warn(
        "removed {}, which Core ML cannot run{}", counted(dropped, "debug op"),
        as_outputs ? "" : "; to get their values as outputs, add --pass-option legalise.debug_outputs=true");
  }
  return true;
}

}  // namespace graphmill::to_coreml
