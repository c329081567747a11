#include "backends/python/classes.h"

#include <cctype>

#include "backends/python/outline/outline.h"
#include "support/text.h"

namespace graphmill::python {
namespace {

using Kind = Members::Kind;
using Ids = std::vector<int>;

std::string camel_case(std::string_view name) {
  std::string result;
  for (const std::string_view word : split_text(name.substr(0, name.find_last_not_of("0123456789_") + 1), '_')) {
    if (!word.empty()) result += static_cast<char>(std::toupper(word[0])) + std::string(word.substr(1));
  }
  return result;
}

/// A module's `__init__`, and its settings in order.
struct Constructor {
  explicit Constructor(const Codes& statements) {
    lines = map(statements, [&](const Code& statement) {
      return replace_marks(statement, Mark::Setting, [&](std::string_view text) {
        names.emplace_back(text.substr(0, text.find('=')));
        values.emplace_back(text.substr(text.find('=') + 1));
        return marked(Mark::Setting, static_cast<int>(values.size()) - 1);
      });
    });
  }

  Codes lines;  // each setting is marked by its position
  Texts names;
  Codes values;
};

class Classes {
 public:
  Classes(Emitter& emitter, UniqueNames names)
      : emitter_(&emitter), members_(&emitter.weights.members), variable_names_(names), class_names_(std::move(names)) {
    members_->settle();
    functions_ = outline(std::move(emitter.function), *members_, emitter.variables);
    // A class comes after those of its members. Children have higher numbers than their parents.
    Ids heights(members_->size());
    std::map<int, Ids> levels;
    for (int id = members_->size() - 1; id >= 0; --id) {
      if ((*members_)[id].kind == Kind::Module) levels[heights[id]].push_back(id);
      heights[(*members_)[id].parent] = std::max(heights[(*members_)[id].parent], heights[id] + 1);
    }
    for (auto& [height, ids] : levels) add_level({ids.rbegin(), ids.rend()});
  }

  Code text;

 private:
  /// Modules of one class.
  struct Kin {
    Ids ids;
    std::vector<Constructor> constructors;
  };

  void add_level(const Ids& ids) {
    std::vector<Kin> kins;
    std::unordered_map<Code, std::size_t> by_source;
    for (const int id : ids) {
      Constructor constructor(initialisers(id));
      const auto [entry, is_new] = by_source.try_emplace(listed(constructor.lines) + prepare_forward(id), kins.size());
      if (is_new) kins.emplace_back();
      kins[entry->second].ids.push_back(id);
      kins[entry->second].constructors.push_back(std::move(constructor));
    }
    for (const Kin& kin : kins) add_class(kin);
  }

  Code value_of(int id) const {
    const Members::Member& member = (*members_)[id];
    if (!member.is_list()) return member.constructor;
    Codes items(members_->index_of(member.children.back()) + 1, "nn.Identity()");
    for (const int child : member.children) items[members_->index_of(child)] = value_of(child);
    if (member.kind == Kind::Sequence) return invocation("nn.Sequential", items);
    return emitter_->framework().say("nn.{List}([{}])", {listed(items)});
  }

  Codes initialisers(int id) const {
    Codes lines{"super().__init__()"};
    if (id == Members::root && (!emitter_->custom_ops.empty() || !emitter_->hooks.empty()))
      lines.emplace_back("self.functions = {}");
    if (id == Members::root && emitter_->writes_summaries)
      lines = joined(lines, {"self.writer = None", "self.step = 0"});
    for (const int child : (*members_)[id].children) {
      const std::string& name = (*members_)[child].name;
      if ((*members_)[child].kind == Kind::Buffer) {
        lines.push_back(invocation("self.register_buffer", {string_literal(name), value_of(child)}));
      } else if (is_identifier(name)) {
        lines.push_back(fmt::format("self.{} = {}", name, value_of(child)));
      } else {
        const bool is_tensor = (*members_)[child].kind == Kind::Parameter;
        lines.push_back(emitter_->framework().use(is_tensor ? "add_parameter" : "add_module",
                                                  {string_literal(name), value_of(child)}));
      }
    }
    return lines;
  }

  void resolve_members(Statements& statements, int owner) const {
    for (Statement& statement : statements) {
      statement.code =
          replace_ids(statement.code, Mark::Member, [&](int id) { return members_->reference(id, owner); });
      resolve_members(statement.body, owner);
    }
  }

  /// Gives what tells it from other methods.
  Code prepare_forward(int id) {
    const auto function = functions_.find(id);
    if (function == functions_.end()) return "";
    resolve_members(function->second.body, id);
    remove_unread(function->second.body);
    return structure_of(function->second);
  }

  /// After the module, or after its list; with the name of its owner too, if that is needed to tell it from others.
  std::string class_name(const Ids& ids) {
    int id = ids[0];
    if (id == Members::root) return "Model";
    const auto is_namesake = [&](int other) {
      return camel_case((*members_)[other].name) == camel_case((*members_)[id].name);
    };
    if (!std::ranges::all_of(ids, is_namesake)) return numbered(functions_.contains(id) ? "Block" : "Weights");
    std::string name;
    const bool is_item = (*members_)[(*members_)[id].parent].is_list();
    for (int parts = 0; id != Members::root && parts < 2; id = (*members_)[id].parent) {
      std::string part = camel_case((*members_)[id].name);
      if (!is_identifier(part)) continue;
      if (is_item && parts == 0 && part.ends_with('s') && !part.ends_with("ss")) part.pop_back();
      name = part + name;
      if (++parts == 1 && name.size() > 1 && name != "Self" && !class_names_.is_taken(name)) break;
    }
    return numbered(name.size() < 2 || is_keyword(name) ? name + "Block" : name);
  }

  std::string numbered(const std::string& name) {
    int& number = class_numbers_[name];
    while (class_names_.is_taken(name + (number == 0 ? "" : std::to_string(number + 1)))) ++number;
    return class_names_.claim(name + (number == 0 ? "" : std::to_string(number + 1)));
  }

  /// The settings in which the modules differ become parameters; those that always agree share one.
  void add_class(const Kin& kin) {
    const std::string name = class_name(kin.ids);
    const Constructor& first = kin.constructors[0];
    Codes spellings = first.values;
    Codes parameters{"self"};
    std::vector<Codes> arguments(kin.ids.size());
    std::map<Codes, std::string> by_values;
    UniqueNames names;
    for (std::size_t i = 0; i < spellings.size(); ++i) {
      const Codes values = map(kin.constructors, [&](const Constructor& each) { return each.values[i]; });
      if (values == Codes(values.size(), values[0])) continue;
      std::string& parameter = by_values[values];
      if (parameter.empty()) {
        parameters.push_back(parameter = names.claim(first.names[i]));
        for (std::size_t k = 0; k < values.size(); ++k)
          arguments[k].push_back(keyword(parameter, setting(first.names[i], values[k])));
      }
      spellings[i] = parameter;
    }
    for (std::size_t k = 0; k < kin.ids.size(); ++k)
      (*members_)[kin.ids[k]].constructor = invocation(name, arguments[k]);

    text += emitter_->framework().say("\n\nclass {}(nn.{Module}):\n", {name});
    text += laid_out(invocation("def __init__", parameters) + ":", 1);
    for (const Code& line : first.lines)
      text += laid_out(replace_ids(line, Mark::Setting, [&](int i) { return spellings[i]; }), 2);
    if (auto function = functions_.extract(kin.ids[0])) {
      text += "\n" + print_forward(std::move(function.mapped()), emitter_->variables, variable_names_,
                                   kin.ids[0] == Members::root);
    }
  }

  Emitter* emitter_;
  Members* members_;
  UniqueNames variable_names_;
  UniqueNames class_names_;
  std::map<std::string, int> class_numbers_;
  std::map<int, Function> functions_;
};

}  // namespace

Code print_classes(Emitter& emitter, UniqueNames names) { return Classes(emitter, std::move(names)).text; }

}  // namespace graphmill::python
