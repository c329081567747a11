#include "backends/python/outline/signature.h"

#include <set>
#include <span>

namespace graphmill::python {
namespace {

using Role = Variable::Role;
using Ids = std::vector<int>;

void walk_span(const Statements& statements, Span span, const std::function<void(const Statement&)>& visit) {
  for (const Statement& statement : std::span(statements).subspan(span.begin, span.size())) walk(statement, visit);
}

/// The variables that the span uses, and that are live before it.
Ids live_in(const Statements& statements, Span span, const Liveness& liveness) {
  std::set<int> ids;
  for (int position = span.begin; position < span.end; ++position) {
    for (const int id : variables_used_by(statements[position])) {
      if (liveness.range_of(id).begin < span.begin) ids.insert(id);
    }
  }
  return {ids.begin(), ids.end()};
}

/// The variables that the span writes, and that are live after it.
Ids live_out(const Statements& statements, Span span, const Liveness& liveness) {
  std::set<int> ids;
  walk_span(statements, span, [&](const Statement& statement) {
    for (const int id : statement.targets) {
      if (liveness.range_of(id).end > span.end) ids.insert(id);
    }
  });
  return {ids.begin(), ids.end()};
}

/// The activations, latest first, and then the others in their order.
Ids activations_first(Ids ids, const Variables& variables, const Liveness& liveness) {
  std::ranges::stable_sort(ids, std::greater(), [&](int id) {
    return variables[id].role == Role::Activation ? liveness.range_of(id).begin : INT32_MIN;
  });
  return ids;
}

/// A size, a device or an element type.
bool is_property(const Variable& variable) { return variable.role != Role::Plain && variable.role != Role::Activation; }

/// The code that reads a property from a tensor, or none if that tensor does not tell it.
Code read_from(const Variable& property, const Code& tensor, const Type& type) {
  if (!type.is_tensor()) return "";
  if (property.role == Role::Device) return tensor + ".device";
  if (property.role == Role::FloatType && type.holds(property.type.dtype())) return tensor + ".dtype";
  if (property.role != Role::Size || !type.has_rank()) return "";
  const auto axis = std::ranges::find(type.shape(), property.size) - type.shape().begin();
  return axis < type.rank() ? fmt::format("{}.shape[{}]", tensor, axis) : "";
}

/// The same from the first of `inputs` that tells it.
Code read_from_any(const Variable& property, const Ids& inputs, const Variables& variables) {
  for (const int id : inputs) {
    if (is_property(variables[id])) continue;
    if (Code code = read_from(property, variable_code(id), variables[id].type); !code.empty()) return code;
  }
  return "";
}

}  // namespace

Signature signature_of(const Statements& statements, Span span, const Variables& variables, const Liveness& liveness) {
  Signature signature{.results = live_out(statements, span, liveness)};
  const Ids inputs = activations_first(live_in(statements, span, liveness), variables, liveness);
  for (const int id : inputs) {
    const Code code = is_property(variables[id]) ? read_from_any(variables[id], inputs, variables) : "";
    if (code.empty()) {
      signature.parameters.push_back(id);
    } else {
      signature.prologue.push_back({code, {id}});
    }
  }
  walk_span(statements, span, [&](const Statement& each) { signature.is_pure &= each.kind == Statement::Kind::Pure; });
  return signature;
}

}  // namespace graphmill::python
