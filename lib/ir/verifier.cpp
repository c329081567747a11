#include "ir/verifier.h"

#include <unordered_map>
#include <unordered_set>

#include "ir/infer.h"
#include "support/text.h"

namespace graphmill {
namespace {

class Verifier {
 public:
  void check(const Block& block) {
    Values defined;
    const auto define = [&](const Values& values) {
      for (Value* value : values) {
        in_scope_.insert(value);
        reads_.try_emplace(value);
        defined.push_back(value);
      }
    };
    define(block.inputs());
    for (const Op& op : block) {
      at([&] { return op.place(); }, [&] { check(op, block); });
      define(op.results());
    }
    read(block.outputs());
    for (const Value* value : defined) in_scope_.erase(value);
  }

  void check_use_lists() const {
    for (const auto& [value, reads] : reads_) {
      std::size_t uses = 0;
      for (const Use* use = value->first_use(); use; use = use->next()) ++uses;
      require(uses == reads, "{} is read {} times, but lists {} uses", quote(value->name), reads, uses);
    }
  }

 private:
  void read(const Values& values) {
    for (const Value* value : values) {
      if (!value) continue;
      if (!value->constant() && !in_scope_.contains(value))
        fail("{} is read where it is not defined", quote(value->name));
      ++reads_[value];
    }
  }

  void check(const Op& op, const Block& parent) {
    require(op.parent() == &parent, "is linked into the wrong block");
    read(op.operands());
    for (const auto& block : op.blocks()) check(*block);
    const Types inferred = infer_types(op);
    const Types declared = types_of(op.results());
    const auto agree = [](const Type& a, const Type& b) { return may_equal(a, b); };
    require(std::ranges::equal(inferred, declared, agree), "has results {}, but its operands imply {}", declared,
            inferred);
  }

  std::unordered_set<const Value*> in_scope_;
  std::unordered_map<const Value*, std::size_t> reads_;
};

/// The types of a function's inputs, or of its outputs.
struct PortTypes {
  const Type& of(const std::string& name, std::string_view role) const {
    require(types.contains(name), "{} is marked as {}, but is not an {}", quote(name), role, kind);
    return types.at(name);
  }

  std::string_view kind;
  std::map<std::string, Type> types;
};

void check_ports(const Program& function, std::map<std::string, Type>& shared_states) {
  const Ports& ports = function.ports;
  if (ports.empty()) return;
  PortTypes inputs{"input"};
  PortTypes outputs{"output"};
  for (const Value* input : function.inputs()) inputs.types.emplace(input->name, input->type());
  for (const auto& [name, value] : function.outputs()) outputs.types.emplace(name, value->type());

  for (const auto& [name, image] : ports.images) inputs.of(name, "an image");
  for (const auto& [name, classifier] : ports.classifiers) outputs.of(name, "a classifier's scores");
  for (const State& state : ports.states) {
    const Type& type = inputs.of(state.input, "a state");
    const Type& next = outputs.of(state.output, "the next value of a state");
    at("the state " + quote(state.input), [&] {
      require(ports.state_read_by(state.input) == &state && ports.state_written_by(state.output) == &state &&
                  !ports.image(state.input) && !ports.classifier(state.output),
              "its input or its output has another role too");
      require(may_equal(type, next), "it is {}, and cannot take the output {}, which is {}", type, quote(state.output),
              next);
      const Type& elsewhere = shared_states.try_emplace(state.input, type).first->second;
      require(may_equal(type, elsewhere), "it is {} here, and {} in another function", type, elsewhere);
    });
  }
}

}  // namespace

void check_ports(ModelView model) {
  std::unordered_set<std::string> names;
  std::map<std::string, Type> states;
  for (const Program& function : model) {
    require(!function.name.empty(), "a function needs a name");
    require(names.insert(function.name).second, "the {} is defined twice", function.place());
    in_function(model, function, [&] { check_ports(function, states); });
  }
}

void check_program(const Program& program) {
  Verifier verifier;
  verifier.check(program.body());
  verifier.check_use_lists();
}

}  // namespace graphmill
