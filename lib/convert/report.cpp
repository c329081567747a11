#include "convert/report.h"

namespace graphmill {

std::vector<Port> input_ports(const Program& program) {
  return map(program.inputs(), [](const Value* input) { return Port{input->name, input->type()}; });
}

std::vector<Port> output_ports(const Program& program) {
  return map(program.outputs(), [](const Program::Output& output) {
    return Port{output.name, output.value->type().without_local_dims()};
  });
}

std::uint64_t weight_bytes(const Program& program) {
  std::uint64_t bytes = 0;
  for (const Value* value : program.constants()) bytes += value->constant()->packed_size();
  return bytes;
}

}  // namespace graphmill
