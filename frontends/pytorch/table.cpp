#include "frontends/pytorch/table.h"

#include "frontends/pytorch/aten/quantised.h"
#include "frontends/pytorch/values/aliasing.h"
#include "support/text.h"

namespace graphmill::from_pytorch {
namespace {

/// `add` for `add_`, and `__and__` for `__iand__`. Empty for an op that does not write to its first argument.
std::string functional_name(const std::string& op) {
  if (!op.ends_with("__")) return op.ends_with('_') ? op.substr(0, op.size() - 1) : "";
  return op.starts_with("aten::__i") ? "aten::__" + op.substr(9) : "";
}

bool are_contiguous(const IValue& value, int depth = 0) {
  if (value.if_tensor()) return is_contiguous(value.tensor()) == true;
  const auto is_so = [](const IValue& item) { return are_contiguous(item, 1); };
  return !value.is_sequence() || (depth == 0 && std::ranges::all_of(value.container().content.items, is_so));
}

IValue copied(const Node& node, const IValue& views) {
  if (views.if_tensor()) return new_contiguous(node.heap(), node.expr(views));
  return node.heap().list(map(views.items(), [&](const IValue& view) { return copied(node, view); }));
}

void assign(const Node& node, TensorImpl& self, TensorImpl& result) {
  if (&result == &self) return;
  if (result.storage == self.storage) return become(node.heap(), self, result);
  write(node.heap(), self, cast_to(read(node.heap(), result), self.type.dtype()));
}

}  // namespace

AtenTable::AtenTable() {
  for (const auto add_family :
       {add_attention_importers, add_image_importers, add_indexing_importers, add_property_importers,
        add_quantised_importers, add_recurrent_importers, add_reduction_importers, add_sorting_importers,
        add_view_importers, add_part_importers, add_joining_importers, add_linear_importers})
    add_family(*this);
  layout_ = Layout::Contiguous;
  for (const auto add_family : {add_activation_importers, add_creation_importers, add_elementwise_importers,
                                add_normalisation_importers, add_window_importers})
    add_family(*this);
}

void AtenTable::add(std::string_view names, const Importer& importer) {
  for (const std::string_view name : split_text(names, ' '))
    entries_[(contains(name, ':') ? "" : "aten::") + std::string(name)] = {importer, layout_};
}

Texts AtenTable::names() const {
  Texts names = map(entries_, [](const auto& entry) { return entry.first; });
  std::ranges::sort(names);
  return names;
}

IValue AtenTable::run(const Entry& entry, Node& node, const Arguments& arguments) {
  Result result = with_too_few_refused([&] { return entry.importer(node); });
  node.check_all_read();
  if (result.tensors.empty()) return result.value;

  const std::optional<Grid> grid = grid_for_result(node, arguments);
  // A format other than these two asks for channels last.
  const bool is_plain = node.integer("memory_format", 0) <= 1;
  const bool is_dense = entry.layout == Layout::Contiguous && is_plain &&
                        std::ranges::all_of(arguments, [](const Argument& each) { return are_contiguous(each.value); });
  if (grid) result.tensors[0] = rounded_to(*grid, result.tensors[0]);
  const IValues tensors = map(result.tensors, [&](const Expr& tensor) {
    return tensor && is_dense ? new_contiguous(node.heap(), tensor) : node.result(tensor);
  });
  if (grid) tensors[0].tensor().grid = grid;
  return tensors.size() == 1 ? tensors[0] : node.heap().tuple(tensors);
}

std::optional<IValue> AtenTable::call(Import& import, const std::string& op, const std::optional<std::string>& overload,
                                      const Arguments& arguments) {
  import.heap.spend(4);
  constexpr std::string_view copy_suffix = "_copy";
  const bool is_listed = entries_.contains(op);
  const bool is_copy = !is_listed && op.ends_with(copy_suffix);
  const std::string base = is_listed ? op
                           : is_copy ? op.substr(0, op.size() - copy_suffix.size())
                                     : functional_name(op);
  if (!entries_.contains(base)) return std::nullopt;

  const auto [found, is_new] = schemas_.try_emplace(op);
  std::vector<Schema>& overloads = found->second;
  if (is_new) overloads = schemas_of(op);
  const auto named = std::ranges::find(overloads, overload.value_or(""), &Schema::overload);
  const Schema* schema = !overload                  ? match_overload(overloads, arguments)
                         : named == overloads.end() ? nullptr
                                                    : &*named;
  const auto values = schema ? schema->bind(arguments) : std::nullopt;
  if (!values) return std::nullopt;

  Node node(import, *schema, *values);
  const IValue result = run(entries_.at(base), node, arguments);
  if (is_listed || is_copy) return is_copy ? copied(node, result) : result;
  assign(node, self_of(node), result.tensor());
  return node["self"];
}

}  // namespace graphmill::from_pytorch
