#include "formats/tensors/inputs.h"

#include "support/text.h"
#include "support/unique_names.h"

namespace graphmill {
namespace {

Tensor conformed(Tensor tensor, const Type& type) {
  if (!type.is_tensor()) return tensor;
  if (tensor.size() == 1 && tensor.rank() <= 1 && type.has_rank() && type.rank() <= 1)
    tensor = tensor.reshaped(Ints(type.rank(), 1));
  if (is_float(type.dtype())) return tensor.cast(type.dtype(), Overflow::Refuse);
  Tensor converted = tensor.cast(type.dtype());
  const bool is_kept = converted.dtype() == tensor.dtype() || converted.values<double>() == tensor.values<double>();
  require(is_kept, "it is {}, which cannot hold the {} values given", type, tensor.dtype());
  return converted;
}

}  // namespace

Tensors match_inputs(const Program& program, const std::vector<NamedTensor>& given) {
  const Values inputs = program.inputs();
  // Core ML renames what is not an identifier, but a name as it stands comes first.
  std::map<std::string, const Tensor*> by_name;
  for (const NamedTensor& item : given) by_name.emplace(item.name, &item.tensor);
  for (const NamedTensor& item : given) by_name.emplace(to_identifier(item.name, "var_"), &item.tensor);
  const auto is_anonymous = [](const NamedTensor& item) { return item.name.empty() || item.name.starts_with("arr_"); };
  const bool by_position =
      given.size() == inputs.size() && (given.size() == 1 || std::ranges::all_of(given, is_anonymous));

  Tensors tensors;
  for (const Value* input : inputs) {
    if (!by_position && !by_name.contains(input->name)) {
      fail("the data has no input {}; it has: {}", quote(input->name),
           fmt::join(map(given, [](const auto& item) { return quote(item.name); }), ", "));
    }
    const Tensor& tensor = by_position ? given[tensors.size()].tensor : *by_name.at(input->name);
    tensors.push_back(at("input " + quote(input->name), [&] { return conformed(tensor, input->type()); }));
  }
  return tensors;
}

}  // namespace graphmill
