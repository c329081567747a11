#include "frontends/pytorch/script/module.h"

#include "frontends/pytorch/pickle.h"
#include "frontends/pytorch/script/interpreter.h"
#include "frontends/pytorch/values/aliasing.h"
#include "support/text.h"

namespace graphmill::from_pytorch {
namespace {

using Kind = Cell::Kind;

/// Adds the inputs of `forward`, whose source has their names but neither their shapes nor their element types.
struct Inputs {
  /// `example` is from a trace, or None.
  IValue add(const std::string& name, const Syntax& type, const IValue& example) const {
    Heap& heap = import.heap;
    const bool is_generic = type.kind == Syntax::Kind::Subscript && type.parts.size() > 1;
    const std::string kind = (is_generic ? type.parts[0] : type).dotted_name();
    const IValues examples = example.if_container() ? example.container().content.items : IValues();
    const auto part = [&](const std::string& key, const Syntax& of, std::size_t i) {
      return add(name + "_" + key, of, i < examples.size() ? examples[i] : IValue());
    };
    IValues items;
    if (kind == "Tensor") return add_tensor(name, example.if_tensor());
    if (kind == "Optional" && is_generic) return is_given(name, example) ? add(name, type.parts[1], example) : IValue();
    if (kind == "int" || kind == "float" || kind == "bool") {
      const DType dtype = kind == "int" ? DType::Int64 : kind == "float" ? DType::Float32 : DType::Bool;
      return IValue::number(read(heap, import.add_input(name, Type::scalar(dtype))));
    }
    if (kind == "Tuple" && is_generic) {
      for (std::size_t i = 0; i + 1 < type.parts.size(); ++i)
        items.push_back(part(std::to_string(i), type.parts[i + 1], i));
      return heap.tuple(items);
    }
    if (kind == "List" && is_generic) {
      const auto has_item = [&](std::size_t i) {
        return i == 0 || i < examples.size() || is_given(fmt::format("{}_{}", name, i), {});
      };
      for (std::size_t i = 0; has_item(i); ++i) items.push_back(part(std::to_string(i), type.parts[1], i));
      return heap.list(items);
    }
    require(kind == "Dict" && !examples.empty(),
            "the input {} is neither a tensor nor a number; wrap the model in a module that takes tensors",
            quote(name));
    for (std::size_t i = 0; i + 1 < examples.size(); i += 2)
      items.insert(items.end(), {examples[i], part(examples[i].text(), type.parts.back(), i + 1)});
    return heap.make(Kind::Dict, items);
  }

  bool is_given(const std::string& name, const IValue& example) const {
    return !example.is_none() || import.shapes.is_named(name) || import.shapes.is_named(name + "_0");
  }

  IValue add_tensor(const std::string& name, const TensorImpl* example) const {
    const InputShapes& shapes = import.shapes;
    const DType dtype = shapes.dtype_of(name).value_or(example ? example->type.dtype() : DType::Float32);
    if (shapes.has_shape(name)) return import.add_input(name, Type::unranked(dtype));
    require(example != nullptr,
            "the archive does not say what the input {} is; give its shape, and its type unless that is float32, as in "
            "--input {}=1,3,224,224 or --input {}=1,8..64:int64",
            quote(name), printable(name), printable(name));
    return import.add_input(name, {dtype, map(iota(0, example->type.rank()), [&](int64_t axis) {
                                     return shapes.has_sizes(fmt::format("{}_dim{}", name, axis))
                                                ? Dim::unknown()
                                                : example->type.dim(axis);
                                   })});
  }

  Import& import;
};

Arguments add_inputs(Import& import, const Archive& archive, const Syntax& forward) {
  IValues examples;
  if (archive.has("traced_inputs.pkl")) {
    const IValue by_method = unpickle(import, archive, "traced_inputs", {}, true);
    if (const IValue* found = by_method.container().find(std::string("forward"))) examples = found->items();
  }
  Arguments arguments;
  for (std::size_t i = 2; i < forward.parts.size(); ++i) {  // after the body and `self`
    require(forward.parts[i].kind == Syntax::Kind::Declare, "a parameter of forward has no type");
    const std::vector<Syntax>& parameter = forward.parts[i].parts;
    const IValue example = i - 2 < examples.size() ? examples[i - 2] : IValue();
    const std::string& name = parameter[0].text;
    if (parameter.size() == 2 || Inputs{import}.is_given(name, example))
      arguments.push_back({name, Inputs{import}.add(name, parameter[1], example)});
  }
  return arguments;
}

/// An attribute of a module, or an item of one, as it was saved.
struct Saved {
  std::string path;
  Cell* owner;
  IValue key;  // None for an item of a list
  IValue value;
};

/// Everything under the root, outermost first.
std::vector<Saved> attributes_under(Heap& heap, Cell& root) {
  std::vector<Saved> all{{"", nullptr, {}, root}};
  HashSet<const Cell*> seen;
  for (std::size_t next = 0; next < all.size(); ++next) {
    Cell* cell = all[next].value.if_container();
    if (!cell || !seen.insert(cell).second) continue;
    const std::string prefix = next == 0 ? "" : all[next].path + ".";
    const IValues& items = cell->content.items;
    constexpr std::size_t longest_path = 1024;
    require(prefix.size() <= longest_path, "the path of an attribute has more than {} characters", longest_path);
    heap.spend(std::ssize(items) * (1 + std::ssize(prefix) / 64));
    const std::size_t step = all[next].value.is_sequence() ? 1 : 2;
    for (std::size_t i = 0; i + step <= items.size(); i += step) {
      const IValue key = step == 2 ? items[i] : IValue();
      all.push_back({prefix + (key.get_if<std::string>() ? key.text() : std::to_string(i / step)), cell, key,
                     items[i + step - 1]});
    }
  }
  return all;
}

bool are_same(const IValue& a, const IValue& b) {
  return a == b || (a.is_sequence() && b.is_sequence() && a.items() == b.items());
}

bool is_plain(const IValue& value) { return !value.if_tensor() && !value.if_container() && !value.get_if<Symbolic>(); }

/// What the next call would see of this one. An attribute that is given another tensor is a buffer that is written.
void note_changes(Heap& heap, const std::vector<Saved>& saved, const Interpreter& interpreter, Leftovers& leftovers) {
  std::vector<std::pair<TensorImpl*, Expr>> writes;
  HashMap<const Cell*, std::size_t> lengths;
  for (const auto& [path, owner, key, before] : saved) {
    if (owner) ++lengths[owner];
  }
  for (const auto& [path, owner, key, before] : saved) {
    if (!owner || !key.get_if<std::string>() || !interpreter.read_attributes.contains({owner, key.text()})) continue;
    const IValue& now = *at(printable(path), [&] { return owner->find(key); });
    const Cell* list = before.is_sequence() ? &before.container() : nullptr;
    if (are_same(before, now) && (!list || (!list->content.value && list->content.items.size() == lengths[list])))
      continue;
    if (before.if_tensor() && now.if_tensor() && may_equal(before.tensor().type, now.tensor().type)) {
      writes.emplace_back(&before.tensor(), read(heap, now.tensor()));
    } else {
      require(is_plain(before) && is_plain(now),
              "forward changes the attribute {} in a way that no state can hold; keep it in a buffer of a fixed shape",
              quote(path));
      leftovers[path] = now;
    }
  }
  for (const auto& [buffer, value] : writes) write(heap, *buffer, value);
}

}  // namespace

void import_script(Import& import, AtenTable& table, const Archive& archive, Sources& sources, Leftovers& leftovers) {
  for (const std::string entry : {"version", ".data/version"}) {
    if (archive.has(entry)) import.format_version = parse_integer(trim(archive[entry].content())).value_or(INT64_MAX);
  }
  Interpreter interpreter(import, table, sources);
  const SetState set_state = [&](Cell& object, const IValue& state) {
    if (sources.member(object.type, "__setstate__")) {
      interpreter.call_method(object, "__setstate__", {{"", state}});
    } else {
      const bool has_attributes = state.if_container() && state.container().kind == Kind::Dict;
      object.content.items = has_attributes ? state.container().content.items : IValues{std::string("state"), state};
    }
  };
  interpreter.constants = unpickle(import, archive, "constants", set_state).items();
  for (const IValue& constant : interpreter.constants) {
    // A trace saves Python's numbers as tensors of its widest types.
    TensorImpl* tensor = constant.if_tensor();
    if (tensor && tensor->type.rank() == 0)
      tensor->is_number = contains(std::array{DType::Bool, DType::Int64, DType::Float64}, tensor->type.dtype());
  }
  Cell& root = unpickle(import, archive, "data", set_state).container();
  const Syntax* forward = sources.member(root.type, "forward");
  require(forward && forward->kind == Syntax::Kind::Function,
          "the module has no method forward; wrap it in one that calls the method that you want");
  const Arguments inputs = add_inputs(import, archive, *forward);

  std::vector<Saved> saved = attributes_under(import.heap, root);
  for (auto& [path, owner, key, value] : saved) {
    if (value.if_tensor()) import.name_weight(value.tensor(), path);
    if (value.if_container()) interpreter.module_paths.emplace(value.if_container(), path);
    if (owner && leftovers.contains(path)) import.heap.set(*owner, key, value = leftovers.at(path));
  }
  interpreter.forget_attributes();
  import.add_outputs(interpreter.call_method(root, "forward", inputs));
  note_changes(import.heap, saved, interpreter, leftovers);
}

}  // namespace graphmill::from_pytorch
