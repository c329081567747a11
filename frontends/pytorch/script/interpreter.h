#pragma once

#include "frontends/pytorch/script/sources.h"
#include "frontends/pytorch/table.h"

namespace graphmill::from_pytorch {

/// Evaluates TorchScript as far as it can be without the inputs' values, and builds ops for the rest. Only the
/// branches that may be taken are read.
class Interpreter {
 public:
  Interpreter(Import& import, AtenTable& table, Sources& sources)
      : import_(&import), table_(&table), sources_(&sources) {}

  IValue call_method(Cell& object, const std::string& name, Arguments arguments);
  IValue call_function(const Syntax& function, const Arguments& arguments);
  /// What loading the modules did to their attributes does not count.
  void forget_attributes() { read_attributes = assigned_attributes_ = {}; }

  /// The tuple that the code knows as `CONSTANTS`.
  IValues constants;
  /// The path of each module, which the ops in its methods are named after.
  HashMap<const Cell*, std::string> module_paths;
  /// The attributes of modules that were read before they were assigned, if ever they were.
  std::set<std::pair<const Cell*, std::string>> read_attributes;

 private:
  struct Frame {
    int64_t scope;
    std::map<std::string, Cell> variables;
    std::map<std::string, const Syntax*> closures;
    IValue result;
  };

  /// Bounds the recursion over calls, blocks and expressions together.
  struct Nesting {
    explicit Nesting(Interpreter& interpreter);
    ~Nesting() { --depth; }
    int& depth;
  };

  void run(const Syntax& statement, Frame& frame);
  void run_with(const Syntax& statement, Frame& frame);
  void assign(const Syntax& target, const IValue& value, Frame& frame);
  IValue evaluate(const Syntax& expression, Frame& frame);
  IValues evaluate_all(std::span<const Syntax> expressions, Frame& frame);
  IValue attribute(const IValue& object, const std::string& name, Frame& frame);
  IValue call(const Syntax& expression, Frame& frame);
  std::optional<IValue> call_special_form(const std::string& name, std::span<const Syntax> arguments, Frame& frame);
  IValue call_global(const std::string& name, const Arguments& arguments);
  IValue call_op(const std::string& space, const std::string& name, const Arguments& arguments);

  Import* import_;
  AtenTable* table_;
  Sources* sources_;
  std::string module_;
  std::set<std::pair<const Cell*, std::string>> assigned_attributes_;
  int depth_ = 0;
};

}  // namespace graphmill::from_pytorch
