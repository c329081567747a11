#include "formats/tensors/inputs.h"

#include "support/text.h"
#include "support/unique_names.h"

namespace graphmill {
namespace {

Tensor conformed(Tensor tensor, const Type& type) {
  if (!type.is_tensor()) return tensor;
  if (tensor.size() == 1 && tensor.rank() <= 1 && type.has_rank() && type.rank() <= 1)
    tensor = tensor.reshaped(Ints(type.rank(), 1));
  if (type.has_rank() && tensor.rank() + 1 == type.rank() && tensor.rank() > 1 && type.dim(0) == 1)
    tensor = tensor.reshaped(joined({1}, tensor.shape()));
  if (is_float(type.dtype())) return tensor.cast(type.dtype(), Overflow::Refuse);
  Tensor converted = tensor.cast(type.dtype());
  const bool is_kept = converted.dtype() == tensor.dtype() || converted.values<double>() == tensor.values<double>();
  require(is_kept, "it is {}, which cannot hold the {} values given", type, tensor.dtype());
  return converted;
}

}  // namespace

std::vector<const Tensor*> find_inputs(const Program& program, const std::vector<NamedTensor>& given) {
  const Values inputs = program.inputs();
  // Core ML renames what is not an identifier, but a name as it stands comes first.
  std::map<std::string, const Tensor*> by_name;
  for (const NamedTensor& item : given) by_name.emplace(item.name, &item.tensor);
  for (const NamedTensor& item : given) by_name.emplace(to_identifier(item.name, "var_"), &item.tensor);
  const auto is_anonymous = [](const NamedTensor& item) { return item.name.empty() || item.name.starts_with("arr_"); };
  const bool skips_states = given.size() + program.ports.states.size() == inputs.size();
  const bool by_position = (given.size() == inputs.size() || skips_states) &&
                           (given.size() == 1 || std::ranges::all_of(given, is_anonymous));
  auto next = given.begin();
  return map(inputs, [&](const Value* input) -> const Tensor* {
    if (!by_position) return by_name[input->name];
    return skips_states && program.ports.state_read_by(input->name) ? nullptr : &next++->tensor;
  });
}

Tensors match_inputs(const Program& program, const std::vector<NamedTensor>& given) {
  const std::vector<const Tensor*> found = find_inputs(program, given);
  Tensors tensors;
  for (const Value* input : program.inputs()) {
    if (const Tensor* tensor = found[tensors.size()]) {
      tensors.push_back(at("input " + quote(input->name), [&] { return conformed(*tensor, input->type()); }));
    } else if (program.ports.state_read_by(input->name) && input->type().is_fixed()) {
      tensors.emplace_back(input->dtype(), fixed(input->shape()));
    } else {
      fail("the data has no input {}; it has: {}", quote(input->name),
           fmt::join(map(given, [](const auto& item) { return quote(item.name); }), ", "));
    }
  }
  return tensors;
}

bool gives_state(const Program& program, const std::vector<NamedTensor>& given, const State& state) {
  const Values inputs = program.inputs();
  return find_inputs(program, given).at(std::ranges::find(inputs, state.input, &Value::name) - inputs.begin());
}

}  // namespace graphmill
