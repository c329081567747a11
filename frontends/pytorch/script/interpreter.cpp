#include "frontends/pytorch/script/interpreter.h"

#include "frontends/pytorch/builtins.h"
#include "frontends/pytorch/values/control.h"
#include "support/text.h"

namespace graphmill::from_pytorch {
namespace {

using Kind = Syntax::Kind;

/// Gives a variable another value until the scope ends.
struct Setting {
  Setting(std::string& variable, std::string value)
      : variable(variable), outer(std::exchange(variable, std::move(value))) {}
  ~Setting() { variable = std::move(outer); }
  std::string& variable;
  std::string outer;
};

bool is_instance(const IValue& value, const Syntax& type) {
  const auto is_one_of = [&](const auto& types) {
    return std::ranges::any_of(types, [&](const Syntax& each) { return is_instance(value, each); });
  };
  if (type.kind == Kind::Tuple) return is_one_of(type.parts);
  const std::string name = lower_case((type.kind == Kind::Subscript ? type.parts[0] : type).dotted_name());
  const std::span<const Syntax> parameters =
      std::span(type.parts).subspan(type.kind == Kind::Subscript ? 1 : type.parts.size());
  if (name == "union" || name == "optional") return is_one_of(parameters) || (name == "optional" && value.is_none());
  if (const std::optional<DType> number = value.number_type())
    return name == "number" || name == (number == DType::Bool ? "bool" : number == DType::Int64 ? "int" : "float");
  if (!value.if_container()) return name == (value.if_tensor() ? "tensor" : value.is_none() ? "nonetype" : "str");
  const Cell& cell = value.container();
  if (name == "list" && cell.kind == Cell::Kind::List && !parameters.empty())
    return std::ranges::all_of(cell.known().items,
                               [&](const IValue& item) { return is_instance(item, parameters[0]); });
  return name == lower_case(cell.type) || name == (cell.kind == Cell::Kind::List    ? "list"
                                                   : cell.kind == Cell::Kind::Dict  ? "dict"
                                                   : cell.kind == Cell::Kind::Tuple ? "tuple"
                                                                                    : "object");
}

}  // namespace

Interpreter::Nesting::Nesting(Interpreter& interpreter) : depth(interpreter.depth_) {
  constexpr int deepest = 400;
  interpreter.import_->heap.spend(1);
  require(depth < deepest, "calls and blocks are nested more than {} deep", deepest);
  ++depth;
}

IValue Interpreter::call_method(Cell& object, const std::string& name, Arguments arguments) {
  const Syntax* method = sources_->member(object.type, name);
  require(method && method->kind == Kind::Function, "{} has no method {}", printable(object.type), quote(name));
  const Setting module(module_, module_paths.contains(&object) ? module_paths.at(&object) : module_);
  arguments.insert(arguments.begin(), {"", object});
  return call_function(*method, arguments);
}

IValue Interpreter::call_function(const Syntax& function, const Arguments& arguments) {
  Frame frame{import_->heap.scope()};
  require(arguments.size() < function.parts.size(), "{} is given too many arguments", quote(function.text));
  for (std::size_t i = 0; i + 1 < function.parts.size(); ++i) {
    const Syntax& parameter = function.parts[i + 1];
    require(parameter.kind == Kind::Declare, "a parameter of {} has no type", quote(function.text));
    const bool is_positional = i < arguments.size() && arguments[i].name.empty();
    const auto given = is_positional ? arguments.begin() + static_cast<int64_t>(i)
                                     : std::ranges::find(arguments, parameter.parts[0].text, &Argument::name);
    require(given != arguments.end() || parameter.parts.size() > 2, "{} lacks the argument {}", quote(function.text),
            quote(parameter.parts[0].text));
    assign(parameter.parts[0], given != arguments.end() ? given->value : evaluate(parameter.parts[2], frame), frame);
  }
  run(function.parts[0], frame);
  return frame.result;
}

void Interpreter::run(const Syntax& statement, Frame& frame) {
  const Nesting nesting(*this);
  Heap& heap = import_->heap;
  const std::vector<Syntax>& parts = statement.parts;
  switch (statement.kind) {
    case Kind::Block:
      for (const Syntax& part : parts) run(part, frame);
      return;
    case Kind::Assign: return assign(parts[0], evaluate(parts[1], frame), frame);
    case Kind::Declare: return parts.size() > 2 ? assign(parts[0], evaluate(parts[2], frame), frame) : void();
    case Kind::Return:
      require(heap.scope() == frame.scope, "a return inside a branch or a loop is not TorchScript");
      frame.result = evaluate(parts[0], frame);
      return;
    case Kind::If:
      return branch(heap, evaluate(parts[0], frame), [&](bool outcome) { run(parts[outcome ? 1 : 2], frame); });
    case Kind::For:
      return repeat(heap, evaluate(parts[1], frame), [&](const IValue& iteration) {
        assign(parts[0], iteration, frame);
        run(parts[2], frame);
      });
    case Kind::While:
      return repeat_while(heap, [&] { return evaluate(parts[0], frame); }, [&] { run(parts[1], frame); });
    case Kind::With: return run_with(statement, frame);
    case Kind::Function: frame.closures[statement.text] = &statement; return;
    default: evaluate(statement, frame);
  }
}

void Interpreter::run_with(const Syntax& statement, Frame& frame) {
  Cell& manager = evaluate(statement.parts[1], frame).container();
  const IValue* is_enabled = manager.type.ends_with(".autocast") ? manager.find(std::string("_enabled")) : nullptr;
  require(!is_enabled || !is_enabled->boolean(),
          "autocast is not supported; save the model without it, and choose the precision with --precision");
  const IValue entered = call_method(manager, "__enter__", {});
  if (statement.parts.size() > 2) assign(statement.parts[2], entered, frame);
  run(statement.parts[0], frame);
  call_method(manager, "__exit__", Arguments(3));
}

void Interpreter::assign(const Syntax& target, const IValue& value, Frame& frame) {
  Heap& heap = import_->heap;
  if (target.kind == Kind::Tuple) {
    const IValues& items = value.items();
    if (items.size() != target.parts.size())
      throw Raised(fmt::format("cannot unpack {} items into {}", items.size(), target.parts.size()));
    for (std::size_t i = 0; i < items.size(); ++i) assign(target.parts[i], items[i], frame);
  } else if (target.kind == Kind::Attribute) {
    Cell& object = evaluate(target.parts[0], frame).container();
    heap.set(object, target.text, value);
    // In a branch, the other path may still see what was there before.
    (heap.scope() == 0 ? assigned_attributes_ : read_attributes).emplace(&object, target.text);
  } else {
    require(target.kind == Kind::Name, "cannot assign to an expression");
    const auto [variable, is_new] = frame.variables.try_emplace(target.text, Cell{.scope = frame.scope});
    if (is_new && frame.scope < heap.scope())
      variable->second.content.doubt = "reads a variable that is not set on every path";
    heap.overwrite(variable->second) = {.items = {value}};
  }
}

IValues Interpreter::evaluate_all(std::span<const Syntax> expressions, Frame& frame) {
  return map(expressions, [&](const Syntax& expression) { return evaluate(expression, frame); });
}

IValue Interpreter::evaluate(const Syntax& expression, Frame& frame) {
  const Nesting nesting(*this);
  Heap& heap = import_->heap;
  const std::vector<Syntax>& parts = expression.parts;
  switch (expression.kind) {
    case Kind::Literal: return expression.value;
    case Kind::Name: {
      const auto variable = frame.variables.find(expression.text);
      return variable == frame.variables.end() ? Global{expression.text} : variable->second.known().items.at(0);
    }
    case Kind::Attribute: return attribute(evaluate(parts[0], frame), expression.text, frame);
    case Kind::Tuple: return heap.tuple(evaluate_all(parts, frame));
    case Kind::List: return heap.list(evaluate_all(parts, frame));
    case Kind::Dict: return heap.make(Cell::Kind::Dict, evaluate_all(parts, frame));
    case Kind::Call: return call(expression, frame);
    case Kind::Subscript: {
      require(parts.size() == 2, "a subscript needs one index");
      const IValue container = evaluate(parts[0], frame);
      if (parts[1].kind != Kind::Range) return item_of(heap, container, evaluate(parts[1], frame));
      const IValues bounds = evaluate_all(parts[1].parts, frame);
      return heap.tuple(sublist(container.items(), bounds[0].integer(), bounds[1].integer()));
    }
    default: fail("expected an expression");
  }
}

IValue Interpreter::attribute(const IValue& object, const std::string& name, Frame& frame) {
  Heap& heap = import_->heap;
  if (const auto* global = object.get_if<Global>()) {
    if (global->name == "CONSTANTS") {
      const int64_t index = parse_integer(name.substr(1)).value_or(-1);
      require(index >= 0 && index < std::ssize(constants), "the archive lacks the constant {}", quote(name));
      return constants[index];
    }
    const Syntax* member = global->name.starts_with("__torch__.") ? sources_->member(global->name, name) : nullptr;
    if (member && member->kind == Kind::Assign)  // of an enum
      return heap.make(Cell::Kind::Tuple, {evaluate(member->parts[1], frame)}, global->name);
    heap.spend(std::ssize(global->name) / 64);
    return Global{global->name + "." + name};
  }
  const Cell& cell = object.container();
  const Syntax* member = sources_->member(cell.type, name);
  if (cell.kind == Cell::Kind::Tuple) {
    const Syntax* type = sources_->find(cell.type);
    const std::size_t field = type && member ? member - type->parts[0].parts.data() : name == "value" ? 0 : SIZE_MAX;
    if (field < cell.known().items.size()) return cell.content.items[field];
  } else if (const IValue* value = cell.find(name)) {
    heap.spend(std::ssize(cell.content.items) / 256);
    if (!value->if_container() || value->container().kind != Cell::Kind::Object) {
      if (!assigned_attributes_.contains({&cell, name})) read_attributes.emplace(&cell, name);
    }
    return *value;
  } else if (member && member->kind == Kind::Declare && member->parts.size() > 2) {
    return evaluate(member->parts[2], frame);
  }
  fail("{} has no attribute {}", printable(cell.type), quote(name));
}

/// Calls whose arguments are not all values.
std::optional<IValue> Interpreter::call_special_form(const std::string& name, std::span<const Syntax> arguments,
                                                     Frame& frame) {
  if (name == "uninitialized") return Uninitialised();
  if (name == "fork" && !arguments.empty() && frame.closures.contains(arguments[0].text)) {
    Frame inner = frame;
    inner.scope = import_->heap.scope();
    run(frame.closures.at(arguments[0].text)->parts[0], inner);
    return inner.result;
  }
  if (arguments.size() != 2) return std::nullopt;
  if (name == "unchecked_cast") return evaluate(arguments[1], frame);
  if (name == "isinstance") return is_instance(evaluate(arguments[0], frame), arguments[1]);
  if (name == "getattr") return attribute(evaluate(arguments[0], frame), arguments[1].value.text(), frame);
  if (name != "annotate") return std::nullopt;
  const IValue value = evaluate(arguments[1], frame);
  const std::string type = arguments[0].dotted_name();
  const bool reads_element = value.if_tensor() && (type == "number" || type == "int" || type == "float");
  return reads_element ? call_op("aten",
                                 type == "number" ? "item"
                                 : type == "int"  ? "Int"
                                                  : "Float",
                                 {{"", value}})
                       : value;
}

IValue Interpreter::call(const Syntax& expression, Frame& frame) {
  const Syntax& callee = expression.parts[0];
  const std::span<const Syntax> given = std::span(expression.parts).subspan(1);
  if (callee.kind == Kind::Name && !frame.variables.contains(callee.text)) {
    if (const std::optional<IValue> result = call_special_form(callee.text, given, frame)) return *result;
  }
  const IValue target = evaluate(callee.kind == Kind::Attribute ? callee.parts[0] : callee, frame);
  const Arguments arguments = map(given, [&](const Syntax& argument) {
    const bool is_keyword = argument.kind == Kind::Keyword;
    return Argument{is_keyword ? argument.text : "", evaluate(is_keyword ? argument.parts[0] : argument, frame)};
  });
  if (const auto* global = target.get_if<Global>())
    return call_global(callee.kind == Kind::Attribute ? global->name + "." + callee.text : global->name, arguments);
  require(callee.kind == Kind::Attribute, "cannot call {}", target.description());
  if (target.if_tensor() && callee.text == "tolist") return call_op("aten", "_tensor_to_list", {{"", target}});
  return call_method(target.container(), callee.text, arguments);
}

IValue Interpreter::call_global(const std::string& name, const Arguments& arguments) {
  static const std::map<std::string_view, std::string> conversions{
      {"int", "Int"}, {"float", "Float"}, {"bool", "Bool"}};
  const std::vector<std::string_view> parts = split_text(name, '.');
  if (parts.size() == 1) return call_op("aten", conversions.contains(name) ? conversions.at(name) : name, arguments);
  if (parts.size() == 2 && parts[0] == "torch") return call_op("aten", std::string(parts[1]), arguments);
  if (parts.size() == 3 && parts[0] == "ops") return call_op(std::string(parts[1]), std::string(parts[2]), arguments);
  if (parts.back() == "__new__") return import_->heap.make(Cell::Kind::Object, {}, name.substr(0, name.rfind('.')));
  const Syntax* definition = sources_->find(name);
  require(definition != nullptr, "the archive lacks the code of {}", quote(name));
  if (definition->kind == Kind::Function) return call_function(*definition, arguments);
  return import_->heap.make(Cell::Kind::Tuple, map(arguments, std::mem_fn(&Argument::value)), name);  // a named tuple
}

IValue Interpreter::call_op(const std::string& space, const std::string& name, const Arguments& arguments) {
  const bool has_tensor = std::ranges::any_of(arguments, [](const Argument& each) { return each.value.if_tensor(); });
  const std::string own = has_tensor ? import_->names.claim(name) : name;
  const Origin origin = import_->set_origin(module_, own, space + "." + name);
  return at([&] { return printable(origin.type) + " " + quote(origin.name); },
            [&] {
              std::optional<IValue> result =
                  space == "aten" || space == "prim" ? call_builtin(*import_, name, arguments) : std::nullopt;
              if (!result) result = table_->call(*import_, space + "::" + name, std::nullopt, arguments);
              if (!result) {
                require(name != "ConstantMKLDNNTensor",
                        "torch.jit.optimize_for_inference has dropped weights; save the model without it");
                fail("is not supported on ({}); save the model with torch.export, after run_decompositions()",
                     fmt::join(map(arguments, [](const Argument& each) { return each.value.description(); }), ", "));
              }
              if (import_->heap.scope() == 0)
                import_->name_results(*result, has_tensor ? own : import_->names.claim(name));
              return *result;
            });
}

}  // namespace graphmill::from_pytorch
