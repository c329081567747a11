#include "backends/python/weights.h"

#include "ir/module_paths.h"
#include "ops/activation.h"
#include "ops/linear.h"
#include "support/text.h"

namespace graphmill::python {
namespace {

using Kind = Members::Kind;

/// Deeper paths are cut, which bounds every recursion over members.
constexpr int64_t deepest_path = 24;

MemberPath steps_of(std::string_view dotted) {
  MemberPath path = map(split_text(dotted, '.'), [](std::string_view step) { return std::string(step); });
  return std::ssize(path) <= deepest_path ? path : joined(sublist(path, 0, deepest_path - 1), {path.back()});
}

/// Views of one stored weight that come out alike are one parameter, as for an embedding that is tied to the head.
std::string identity_of(const Value& constant) {
  if (!is_module_weight(constant)) return fmt::format("{}", fmt::ptr(&constant));
  return fmt::format("{} {} {}", fmt::ptr(&constant.constant()->source()), constant.type(), constant.weight_name);
}

/// The name of the parameter that `op` takes `value` for.
std::string_view operand_name(const Op& op, const Value& value) {
  for (std::size_t i = 0; i < std::min(op.operand_count(), op.def().operands.size()); ++i) {
    if (op.operand(i) == &value) return op.def().spec_at(i).name;
  }
  return {};
}

bool is_trainable(const Value& constant, const Op* reader) {
  const std::string_view role = reader ? operand_name(*reader, constant) : "";
  if (!is_float(constant.dtype()) || role == "mean" || role == "variance" || role == "scale") return false;
  const std::string& name = constant.weight_name;
  // `expand_1` is what an exporter calls a constant that it has folded.
  const bool is_numbered =
      !is_module_weight(constant) && name.substr(0, name.find_last_not_of("0123456789") + 1).ends_with('_');
  if (is_chosen_name(name) && !is_numbered) return name.find("running_") == std::string::npos;
  const bool multiplies = reader && ((reader->is(ops::matmul) && constant.rank() == 2) || reader->is(ops::prelu));
  return !constant.weight_name.empty() && (multiplies || contains(Texts{"weight", "bias", "gamma", "beta"}, role));
}

}  // namespace

MemberPath scope_of(const Op& op) {
  if (const std::string_view module = module_in(op.origin().name); !module.empty()) return steps_of(module);
  std::string dotted;
  std::string_view previous;
  // The items of a container repeat its name: `layer1/layer1.0`.
  for (const std::string_view part : sublist(split_text(op.origin().name, '/'), 0, -1)) {
    const bool repeats =
        !previous.empty() && part.starts_with(previous) && part.substr(previous.size()).starts_with('.');
    if (!part.empty()) dotted += repeats ? Code(part.substr(previous.size())) : "." + Code(part);
    previous = part;
  }
  return dotted.empty() ? MemberPath() : steps_of(dotted.substr(1));
}

bool is_module_weight(const Value& value) {
  const std::string& name = value.weight_name;
  return value.constant() && is_chosen_name(name) && contains(name, '.');
}

bool is_named_weight(const Value& value) {
  return value.constant() && value.constant()->size() > 0 && is_float(value.dtype()) && value.rank() > 0 &&
         is_chosen_name(value.weight_name);
}

Weights::Weights(const Framework& framework, const Values& constants) : members(framework), framework_(&framework) {
  for (const Value* constant : constants) {
    if (is_module_weight(*constant)) names_.insert(constant->weight_name);
  }
}

bool Weights::has_other_weights(const std::string& prefix, const std::vector<Slot>& slots) const {
  for (auto name = names_.lower_bound(prefix); name != names_.end() && name->starts_with(prefix); ++name) {
    if (std::ranges::none_of(slots, [&](const Slot& slot) { return slot.value->weight_name == *name; })) return true;
  }
  return false;
}

std::optional<MemberPath> Weights::path_for(const Op& op, const std::vector<Slot>& slots) const {
  std::string prefix;
  for (const Slot& slot : slots) {
    if (!is_module_weight(*slot.value) || slot.source_name.empty()) continue;
    const std::string& name = slot.value->weight_name;
    if (prefix.empty()) prefix = name.substr(0, name.rfind('.') + 1);
    if (name != prefix + slot.source_name) return std::nullopt;
  }
  if (!prefix.empty()) {
    if (has_other_weights(prefix, slots)) return std::nullopt;
    return steps_of(prefix.substr(0, prefix.size() - 1));
  }
  MemberPath scope = scope_of(op);
  if (members.is_free(scope) && !has_other_weights(fmt::format("{}.", fmt::join(scope, ".")), slots)) return scope;
  const std::string& node = op.origin().name;
  const bool is_chosen = is_chosen_name(node) && !node.starts_with("node_") && !node.starts_with(op.origin().type);
  return is_chosen ? steps_of(node) : joined(scope, {op.is(ops::matmul) ? "linear" : op.name()});
}

std::optional<int> Weights::layer(const Op& op, const Code& constructor, const std::vector<Slot>& slots) {
  if (!std::ranges::all_of(slots, [](const Slot& slot) { return slot.value && slot.value->constant(); })) return {};
  const Texts identities = map(slots, [](const Slot& slot) { return identity_of(*slot.value); });
  const std::string key = fmt::format("{}{}", constructor, identities);
  if (layers_.contains(key)) return layers_.at(key);
  const bool is_shared = std::ranges::any_of(identities, [&](const std::string& id) { return placed_.contains(id); });
  const std::optional<MemberPath> path = is_shared ? std::nullopt : path_for(op, slots);
  if (!path) return {};

  NamedConstants weights;
  for (const Slot& slot : slots) weights.emplace(slot.name, slot.stored.value_or(*slot.value->constant()));
  const int id = members.add(*path, Kind::Layer, constructor, std::move(weights));
  for (std::size_t i = 0; i < slots.size(); ++i) {
    if (!slots[i].view.empty()) placed_[identities[i]] = fill(slots[i].view, {member_code(id) + "." + slots[i].name});
  }
  return layers_[key] = id;
}

Code Weights::tensor(const Value& constant, const Op* reader) {
  Code& code = placed_[identity_of(constant)];
  if (!code.empty()) return code;
  const bool trains = is_trainable(constant, reader);
  const MemberPath path = is_chosen_name(constant.weight_name)
                              ? steps_of(constant.weight_name)
                              : joined(reader ? scope_of(*reader) : MemberPath(), {trains ? "weight" : "constant"});
  return code = add_tensor(path, constant, trains);
}

Code Weights::add_tensor(const MemberPath& path, const Value& constant, bool trains) {
  const Code shape =
      setting(trains && path.back() == "bias" ? "bias_shape" : "shape", attribute_literal(fixed(constant.shape())));
  const Code dtype = constant.dtype() == DType::Float32 ? "" : keyword("dtype", framework_->dtype(constant.dtype()));
  const Code constructor = framework_->use(trains ? "parameter" : "buffer", {shape, dtype});
  const int id = members.add(path, trains ? Kind::Parameter : Kind::Buffer, constructor, {{"", *constant.constant()}});
  return member_code(id);
}

Code Weights::state(const Value& input) {
  return add_tensor(steps_of(input.name), Value(Constant(Tensor(input.dtype(), fixed(input.shape())))), false);
}

}  // namespace graphmill::python
