#include "backends/python/members.h"

#include "support/text.h"

namespace graphmill::python {
namespace {

bool is_index(const std::string& name) {
  const std::optional<int64_t> number = parse_integer(name);
  return number && *number >= 0 && std::to_string(*number) == name;
}

}  // namespace

std::string Members::attribute_name(std::string_view step) const {
  std::string name = to_name(step);
  if (name.empty()) return "unnamed";
  if (!is_identifier(name) && !is_index(name)) name.insert(0, "_");
  const bool is_reserved = is_keyword(name) || name == "functions" || name == "writer" || name == "step" ||
                           framework_->module_attributes.find(" " + name + " ") != std::string_view::npos;
  return is_reserved ? name + "_" : name;
}

int Members::add_child(int parent, const std::string& name) {
  const int id = size();
  const bool is_taken = names_[parent].is_taken(name);
  members_.push_back({.name = names_[parent].claim(is_taken && is_index(name) ? "_" + name : name), .parent = parent});
  members_[parent].children.push_back(id);
  children_[{parent, members_[id].name}] = id;
  return id;
}

int Members::add(const MemberPath& path, Kind kind, Code constructor, NamedConstants weights) {
  int id = root;
  for (const std::string& step : sublist(path, 0, -1)) {
    std::string name = attribute_name(step);
    while (children_.contains({id, name}) && !members_[children_.at({id, name})].is_group())
      name = attribute_name(name.substr(0, 32) + "_group") + (name.size() > 32 ? std::to_string(size()) : "");
    id = children_.contains({id, name}) ? children_.at({id, name}) : add_child(id, name);
  }
  id = add_child(id, attribute_name(path.back()));
  members_[id].kind = kind;
  members_[id].constructor = std::move(constructor);
  members_[id].weights = std::move(weights);
  return id;
}

bool Members::is_free(const MemberPath& path) const {
  int id = root;
  for (const std::string& step : path) {
    const auto child = children_.find({id, attribute_name(step)});
    if (child == children_.end()) return members_[id].is_group();
    id = child->second;
  }
  return false;
}

void Members::settle() {
  for (int id = 0; id < size(); ++id) {
    std::vector<int>& children = members_[id].children;
    // The gaps in a list are layers without weights, which are written as functions.
    const auto is_item = [&](int child) {
      const Member& member = members_[child];
      return is_index(member.name) && index_of(child) < 8 * std::ssize(children) + 32 &&
             (member.is_group() || member.kind == Kind::Layer);
    };
    if (id != root && !children.empty() && std::ranges::all_of(children, is_item)) {
      members_[id].kind = Kind::List;
      std::ranges::sort(children, {}, [&](int child) { return index_of(child); });
    }
  }
}

MemberPath Members::path_of(int id) const {
  return id == root ? MemberPath() : joined(path_of(members_[id].parent), {members_[id].name});
}

Code Members::reference(int id, int owner) const {
  if (id == owner) return "self";
  const Member& member = members_[id];
  const Code parent = reference(member.parent, owner);
  if (members_[member.parent].is_list()) return fmt::format("{}[{}]", parent, member.name);
  if (is_identifier(member.name)) return fmt::format("{}.{}", parent, member.name);
  return invocation("getattr", {parent, string_literal(member.name)});
}

NamedConstants Members::state() const {
  NamedConstants state;
  for (int id = 0; id < size(); ++id) {
    for (const auto& [name, weight] : members_[id].weights)
      state.emplace(fmt::format("{}{}{}", fmt::join(path_of(id), "."), name.empty() ? "" : ".", name), weight);
  }
  return state;
}

}  // namespace graphmill::python
