#include "ir/text/printer.h"

#include "ir/text/lexer.h"
#include "ir/text/parser.h"
#include "support/hash_map.h"
#include "support/text.h"
#include "support/unique_names.h"
#include "tensor/constant_pool.h"

namespace graphmill {
namespace {

using Role = OperandSpec::Role;

constexpr int64_t most_inline_elements = 8;
constexpr int64_t most_written_elements = 64;

std::string word_or_string(const std::string& text) { return is_identifier(text) ? text : quote(text); }

bool is_inline(const Value& value) {
  return value.constant() && value.constant()->size() <= most_inline_elements && value.weight_name.empty();
}

/// A constant operand without its type, if the Builder would give it that type again.
std::optional<Attribute> bare_literal(const Op& op, std::size_t position) {
  const Tensor tensor = op.operand(position)->constant()->load();
  const Role role = op.def().spec_at(position).role;
  const auto sets_type = [&](int64_t i) {
    return op.def().spec_at(i).role == Role::Data && op.operand(i) && !is_inline(*op.operand(i)) &&
           op.operand(i)->type().is_tensor();
  };
  const bool is_implied =
      role == Role::Index
          ? tensor.dtype() == DType::Int64
          : role == Role::Data && std::ranges::any_of(iota(0, static_cast<int64_t>(op.operand_count())), sets_type);
  if (!is_implied || tensor.rank() > 1 || tensor.dtype() == DType::UInt64 || tensor.dtype() == DType::Bool)
    return std::nullopt;
  if (!is_float(tensor.dtype()))
    return tensor.rank() == 0 ? Attribute(tensor.item<int64_t>()) : Attribute(tensor.values<int64_t>());
  if (tensor.rank() > 0) return std::nullopt;
  const Attribute number =
      tensor.dtype() == DType::Float64 ? Attribute(tensor.item<double>()) : Attribute(tensor.item<float>());
  return Tensor::scalar(number.get<double>(), tensor.dtype()) == tensor ? std::optional(number) : std::nullopt;
}

std::string format_fields(const Attributes& fields) {
  const auto format = [](const NamedAttribute& field) { return fmt::format("{}={}", field.name, field.value); };
  return fmt::format("({})", fmt::join(map(fields, format), ", "));
}

class Printer {
 public:
  Printer(ModelView model, StoreConstant store)
      : model_(model), store_(std::move(store)), stored_(store_ && model.size() > 1) {}

  std::string print() && {
    line("mil {}", model_.is_plain() ? 1 : text_form_version);
    for (const auto& [key, value] : model_.metadata()) line("meta {} = {}", word_or_string(key), quote(value));
    if (!model_.has_named_functions()) {
      print(model_.front());
      return std::move(text_);
    }
    for (const Program& function : model_) {
      line("\nfunction {} {{", word_or_string(function.name));
      ++depth_;
      print(function);
      --depth_;
      line("}}");
    }
    return std::move(text_);
  }

 private:
  void print(const Program& program) {
    name_counts_.clear();
    for (const Symbol& symbol : program.symbols()) {
      if (!symbol.sizes.empty()) {
        line("dim {} = {}", Dim(symbol), fmt::join(symbol.sizes, ", "));
      } else if (symbol.min > 0 || symbol.is_bounded()) {
        line("dim {} = {}..{}", Dim(symbol), symbol.min, symbol.max);
      }
    }
    for (const Value* input : program.inputs())
      line("input {}: {}", define(*input), input->type().without_local_dims());
    text_ += '\n';
    for (const Value* constant : program.constants()) {
      if (!is_inline(*constant)) print_constant(*constant);
    }
    for (const Op& op : program.body()) print(op);
    text_ += '\n';
    for (const auto& [name, value] : program.outputs()) {
      const bool is_same = value->name == name && !is_inline(*value);
      line("output {}{}", is_same ? "" : word_or_string(name) + " = ", reference(value));
    }
    print(program.ports);
  }

  void print(const Ports& ports) {
    for (const auto& [name, image] : ports.images)
      line("image {}{}", word_or_string(name), format_fields(image.attributes()));
    for (const auto& [name, classifier] : ports.classifiers)
      line("classifier {}{}", word_or_string(name), format_fields(classifier.attributes()));
    for (const auto& [input, output] : ports.states)
      line("state {} = {}", word_or_string(input), word_or_string(output));
  }

  template <class... Args>
  void line(fmt::format_string<Args...> format, Args&&... args) {
    text_.append(2 * depth_, ' ');
    fmt::format_to(std::back_inserter(text_), format, std::forward<Args>(args)...);
    text_ += '\n';
  }

  const std::string& define(const Value& value) {
    const int earlier = name_counts_[value.name]++;
    if (value.name.empty()) return labels_[&value] = fmt::format("%{}", earlier);
    return labels_[&value] = label_for(value.name) + (earlier == 0 ? "" : fmt::format("#{}", earlier + 1));
  }

  std::string define(const Values& values) {
    return fmt::format("{}", fmt::join(map(values, [&](const Value* value) { return define(*value); }), ", "));
  }

  std::string reference(const Value* value) const {
    if (!value) return "none";
    return is_inline(*value) ? format_as(Attribute(value->constant()->load())) : labels_.at(value);
  }

  std::string key_of(const Value& value) {
    return stored_.intern(*value.constant(), [&] {
      std::string key =
          keys_.claim(value.name.empty() || value.name == "__metadata__" ? "constant" : printable(value.name));
      if (store_) store_(key, *value.constant());
      return key;
    });
  }

  void print_constant(const Value& value) {
    const std::string content = value.constant()->size() <= most_written_elements
                                    ? format_elements(value.constant()->load())
                                    : "stored " + quote(key_of(value));
    line("{} = const {} {}{}", define(value), value.type(), content,
         value.weight_name == value.name ? "" : " @ " + quote(value.weight_name));
  }

  Texts arguments(const Op& op) const {
    const OpDef& def = op.def();
    Texts all;
    for (std::size_t i = 0; i < op.operand_count(); ++i) {
      const OperandSpec& spec = def.spec_at(i);
      const Value* value = op.operand(i);
      if (!value && !def.is_opaque()) continue;
      const bool is_named = spec.count == OperandSpec::Count::Optional || (i > 0 && spec.role == Role::Index);
      const auto bare = value && is_inline(*value) ? bare_literal(op, i) : std::nullopt;
      all.push_back(fmt::format("{}{}{}", is_named ? spec.name : "", is_named ? "=" : "",
                                bare ? format_as(*bare) : reference(value)));
    }
    for (std::size_t i = 0; const auto& [name, value] : op.attributes()) {
      const AttributeSpec* spec = def.is_opaque() ? nullptr : &def.attributes[i++];
      if (!spec || spec->is_required || value != spec->fallback)
        all.push_back(fmt::format("{}={}", word_or_string(name), value));
    }
    return all;
  }

  void print(const Op& op) {
    std::string text =
        fmt::format("{}({})", op.def().is_opaque() ? quote(op.name()) : op.name(), fmt::join(arguments(op), ", "));
    if (op.result_count() > 0) text = define(op.results()) + " = " + text;
    for (const auto& block : op.blocks()) {
      line("{} {{{}", text, block->inputs().empty() ? "" : " (" + define(block->inputs()) + ")");
      ++depth_;
      for (const Op& inner : *block) print(inner);
      line("return {}", fmt::join(map(block->outputs(), [&](const Value* output) { return reference(output); }), ", "));
      --depth_;
      text = "}";
    }
    const Types types = map(op.results(), [](const Value* result) { return result->type().without_local_dims(); });
    if (types.size() == 1) text += fmt::format(" : {}", types[0]);
    if (types.size() > 1 || (types.empty() && op.def().is_opaque()))
      text += fmt::format(" : ({})", fmt::join(types, ", "));
    const auto& [name, type] = op.origin();
    line("{}{}", text, name.empty() && type.empty() ? "" : fmt::format(" @ {} {}", word_or_string(type), quote(name)));
  }

  ModelView model_;
  StoreConstant store_;
  ConstantPool<std::string> stored_;
  std::string text_;
  std::size_t depth_ = 0;
  HashMap<const Value*, std::string> labels_;
  HashMap<std::string, int> name_counts_;
  UniqueNames keys_;
};

}  // namespace

std::string signature_of(const OpDef& def) {
  Texts parts = map(def.operands, [](const OperandSpec& spec) {
    return fmt::format("{}{}", spec.name,
                       spec.count == OperandSpec::Count::One    ? ""
                       : spec.count == OperandSpec::Count::Many ? "..."
                                                                : "?");
  });
  for (const AttributeSpec& spec : def.attributes)
    parts.push_back(fmt::format("{}={}", spec.name, spec.is_required ? "..." : format_as(spec.fallback)));
  return fmt::format("({})", fmt::join(parts, ", "));
}

std::string print_model(ModelView model, const StoreConstant& store) { return Printer(model, store).print(); }

}  // namespace graphmill
