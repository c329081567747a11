#include "ir/text/parser.h"

#include <map>
#include <unordered_map>

#include "ir/text/literals.h"
#include "support/text.h"

namespace graphmill {
namespace {

using Kind = Lexer::Kind;
using Labels = std::vector<std::string_view>;

/// The parts of an op, which come in any order.
struct ParsedOp {
  /// Positional operands fill the places that have no name yet. Before a variadic one, optional places need names.
  Operands arrange(const OpDef& def) const {
    const bool is_variadic = !def.operands.empty() && def.operands.back().count == OperandSpec::Count::Many;
    Operands operands;
    auto next = positional.begin();
    for (const OperandSpec& spec : def.operands) {
      if (named.contains(spec.name)) {
        operands.push_back(named.at(spec.name));
      } else if (spec.count != OperandSpec::Count::Many) {
        const bool fills = next != positional.end() && !(is_variadic && spec.count == OperandSpec::Count::Optional);
        operands.push_back(fills ? *next++ : Operand());
      }
    }
    operands.insert(operands.end(), next, positional.end());
    return operands;
  }

  Operands positional;
  std::map<std::string_view, Operand> named;
  Attributes attributes;
  std::vector<Builder::Body> blocks;
  std::optional<Types> types;
};

void parse_metadata(Lexer& lexer, Metadata& metadata) {
  while (lexer.take("meta")) {
    const std::string key = lexer.word_or_string();
    lexer.expect("=");
    metadata[key] = lexer.string();
  }
}

/// Builds one function, or a fragment of one.
class Parser {
 public:
  Parser(const TextSource& source, Lexer& lexer, Builder& builder)
      : source_(&source), lexer_(lexer), builder_(&builder) {}

  void function() {
    declarations();
    statements();
    std::vector<Program::Output> outputs;
    while (lexer_.take("output")) outputs.push_back(output());
    if (outputs.empty()) lexer_.fail_expecting("an op or an output");
    builder_->program().set_outputs(outputs);
    ports();
  }

  Exprs fragment(const std::vector<std::pair<std::string, Expr>>& scope) {
    names_values_ = false;  // they are no values of the source
    for (const auto& [label, value] : scope) scope_[label] = value;
    Exprs results = body();
    if (lexer_.peek().kind != Kind::End) lexer_.fail_expecting("the end");
    return results;
  }

 private:
  void declarations() {
    while (true) {
      if (lexer_.sees("meta")) {
        parse_metadata(lexer_, builder_->program().metadata);
      } else if (lexer_.take("dim")) {
        dimension();
      } else if (lexer_.take("input")) {
        input();
      } else {
        return;
      }
    }
  }

  int64_t size() {
    const auto size = parse_integer(lexer_.peek().spelling);
    if (!size || *size < 0 || *size > largest_dim) lexer_.fail_expecting("a size");
    lexer_.word();
    return *size;
  }

  void dimension() {
    Symbol symbol{lexer_.word_or_string()};
    lexer_.expect("=");
    symbol.min = size();
    if (lexer_.take("..")) {
      symbol.max = size();
      require(symbol.min <= symbol.max, "the range is empty");
    } else {
      for (symbol.sizes = {symbol.min}; lexer_.take(",");) symbol.sizes.push_back(size());
      symbol.min = std::ranges::min(symbol.sizes);
      symbol.max = std::ranges::max(symbol.sizes);
    }
    require(symbols_.emplace(symbol.name, symbol).second, "the dimension {} is declared twice", quote(symbol.name));
  }

  void input() {
    const std::string_view label = lexer_.label();
    const std::string name = name_in_label(label);
    require(!name.empty(), "an input needs a name; write %\"0\" for a number");
    lexer_.expect(":");
    const Type type = parse_type(
        lexer_, [&](const std::string& dim) { return Dim(symbols_.try_emplace(dim, Symbol{dim}).first->second); });
    Program& program = builder_->program();
    define(label, builder_->use(source_->add_input ? &source_->add_input(program, name, type)
                                                   : &program.add_input(name, type)));
  }

  Program::Output output() {
    if (lexer_.peek().kind == Kind::Label) return {name_in_label(lexer_.peek().spelling), value().get()};
    std::string name = lexer_.word_or_string();
    lexer_.expect("=");
    return {std::move(name), value().get()};
  }

  void ports() {
    Ports& ports = builder_->program().ports;
    while (true) {
      if (lexer_.take("image")) {
        Image& image = ports.images[lexer_.word_or_string()];
        image = Image::from(fields());
      } else if (lexer_.take("classifier")) {
        Classifier& classifier = ports.classifiers[lexer_.word_or_string()];
        classifier = Classifier::from(fields());
      } else if (lexer_.take("state")) {
        State& state = ports.states.emplace_back(lexer_.word_or_string());
        lexer_.expect("=");
        state.output = lexer_.word_or_string();
      } else {
        return;
      }
    }
  }

  Attributes fields() {
    Attributes all;
    lexer_.expect("(");
    lexer_.list(")", [&] {
      const std::string name = lexer_.word_or_string();
      lexer_.expect("=");
      all.push_back({name, parse_literal(lexer_)});
    });
    return all;
  }

  void define(std::string_view label, const Expr& value) {
    require(scope_.emplace(label, value).second, "{} is defined twice", printable(label));
    defined_.push_back(label);
    if (value->name.empty() && names_values_) value->name = name_in_label(label);
  }

  Expr value() {
    if (lexer_.peek().kind != Kind::Label) return builder_->constant(parse_elements(lexer_, parse_fixed_type(lexer_)));
    const auto found = scope_.find(std::string(lexer_.peek().spelling));
    require(found != scope_.end(), "{} is not defined before this use", printable(lexer_.peek().spelling));
    lexer_.label();
    return found->second;
  }

  void statements() {
    while (lexer_.peek().kind == Kind::Label || lexer_.sees("(", 1)) {
      Labels labels;
      if (lexer_.peek().kind == Kind::Label) lexer_.list("=", [&] { labels.push_back(lexer_.label()); });
      const std::size_t start = lexer_.position;
      const Exprs results = !labels.empty() && lexer_.take("const") ? constant(labels[0]) : op();
      const std::size_t end = std::exchange(lexer_.position, start);
      require(labels.size() <= results.size(), "it has {}, not {}", counted(results.size(), "result"), labels.size());
      for (std::size_t i = 0; i < labels.size(); ++i) define(labels[i], results[i]);
      lexer_.position = end;
    }
  }

  Exprs body() {
    statements();
    lexer_.expect("return");
    Exprs results;
    if (lexer_.sees("}") || lexer_.peek().kind == Kind::End) return results;
    for (results.push_back(value()); lexer_.take(",");) results.push_back(value());
    return results;
  }

  Expr constant(std::string_view label) {
    const Type type = parse_fixed_type(lexer_);
    const bool is_stored = lexer_.take("stored");
    require(!is_stored || source_->fetch, "there are no stored constants here");
    const Expr result =
        builder_->constant(is_stored ? source_->fetch(lexer_.string(), type) : parse_elements(lexer_, type));
    require(result.type() == type, "the stored constant is {}, not {}", result.type(), type);
    result->weight_name = lexer_.take("@") ? lexer_.string() : name_in_label(label);
    return result;
  }

  Exprs op() {
    const std::size_t start = lexer_.position;
    const bool is_opaque = lexer_.peek().kind == Kind::String;
    const OpDef& def =
        is_opaque ? builder_->program().opaque_def(lexer_.string()) : source_->ops.get(lexer_.peek().spelling);
    lexer_.position = start + 1;
    ParsedOp call;
    lexer_.expect("(");
    lexer_.list(")", [&] { argument(def, call); });
    while (lexer_.take("{")) call.blocks.push_back(block());
    if (lexer_.take(":")) call.types = types();
    Origin origin;
    if (lexer_.take("@")) {
      origin.type = lexer_.word_or_string();
      origin.name = lexer_.string();
    }
    if (names_values_) builder_->set_origin(origin);

    const std::size_t end = std::exchange(lexer_.position, start);
    require(!is_opaque || call.blocks.empty(), "an op without a definition takes no blocks");
    const Exprs results =
        is_opaque ? builder_->opaque(def.name, call.positional, call.attributes, call.types.value_or(Types(1)))
                  : builder_->build_all(def, call.arrange(def), call.attributes, call.blocks);
    const Types found = types_of(results.values());
    const auto agree = [](const Type& a, const Type& b) { return may_equal(a, b); };
    if (call.types) require(std::ranges::equal(found, *call.types, agree), "it gives {}, not {}", found, *call.types);
    lexer_.position = end;
    return results;
  }

  void argument(const OpDef& def, ParsedOp& call) {
    const auto operand = [&]() -> Operand {
      if (lexer_.take("none")) return {};
      return lexer_.peek().kind == Kind::Label ? value() : to_operand(parse_literal(lexer_));
    };
    if (!lexer_.sees("=", 1)) return call.positional.push_back(operand());
    const std::string name = lexer_.word_or_string();
    require(!call.named.contains(name) && !find_attribute(call.attributes, name), "{} is given twice", printable(name));
    lexer_.expect("=");
    if (!def.is_opaque() && def.has_operand(name)) {
      call.named[def.operands[def.position_of(name)].name] = operand();
    } else {
      call.attributes.push_back({name, parse_literal(lexer_)});
    }
  }

  /// The Builder calls for a block when it is ready, and for a loop's perhaps more than once.
  Builder::Body block() {
    const std::size_t start = lexer_.position;
    lexer_.skip_to({"}"});
    lexer_.expect("}");
    return [this, start](const Exprs& inputs) {
      const std::size_t caller = std::exchange(lexer_.position, start);
      const std::size_t outer = defined_.size();
      Labels labels;
      if (lexer_.take("(")) lexer_.list(")", [&] { labels.push_back(lexer_.label()); });
      require(labels.size() == inputs.size(), "the block has {}, not {}", counted(inputs.size(), "input"),
              labels.size());
      for (std::size_t i = 0; i < labels.size(); ++i) define(labels[i], inputs[i]);
      Exprs results = body();
      lexer_.expect("}");
      for (; defined_.size() > outer; defined_.pop_back()) scope_.erase(std::string(defined_.back()));
      lexer_.position = caller;
      return results;
    };
  }

  Types types() {
    const auto type = [&] {
      return parse_type(lexer_, [&](const std::string& name) {
        const std::vector<Symbol> symbols = builder_->program().symbols();
        const auto found = std::ranges::find(symbols, name, &Symbol::name);
        return found == symbols.end() ? Dim::unknown() : Dim(*found);
      });
    };
    Types all;
    if (!lexer_.take("(")) return {type()};
    lexer_.list(")", [&] { all.push_back(type()); });
    return all;
  }

  const TextSource* source_;
  Lexer& lexer_;
  Builder* builder_;
  bool names_values_ = true;
  std::map<std::string, Symbol> symbols_;
  std::unordered_map<std::string, Expr> scope_;
  Labels defined_;
};

Program parse_function(const TextSource& source, Lexer& lexer, std::string_view name, const Metadata& metadata) {
  Program program;
  program.name = name;
  program.metadata = metadata;
  Builder builder(program, Builder::Folding::Off);
  Parser(source, lexer, builder).function();
  return program;
}

Model parse_functions(const TextSource& source, Lexer& lexer) {
  if (lexer.take("mil")) {
    const std::string_view word = lexer.word();
    const int64_t version = parse_integer(word).value_or(0);
    require(version >= 1 && version <= text_form_version,
            "this is version {} of the text form, which needs a newer graphmill", printable(word));
  }
  Metadata metadata;
  parse_metadata(lexer, metadata);
  Model model;
  const bool has_named_functions = lexer.sees("function");
  if (!has_named_functions) model = parse_function(source, lexer, main_function, metadata);
  while (has_named_functions && lexer.take("function")) {
    const std::string name = lexer.word_or_string();
    lexer.expect("{");
    if (source.wants(name)) {
      model.functions.push_back(parse_function(source, lexer, name, metadata));
    } else {
      lexer.skip_to({"}"});
    }
    lexer.expect("}");
  }
  if (lexer.peek().kind != Kind::End) lexer.fail_expecting(has_named_functions ? "a function" : "an output");
  return model;
}

/// Runs `parse`, and gives any error the place that was reached.
template <class Parse>
auto with_lexer(const TextSource& source, const Parse& parse) {
  Lexer lexer(source.text, source.name);
  return at([&] { return lexer.place(lexer.position); }, [&] { return parse(lexer); });
}

}  // namespace

Operand to_operand(const Attribute& literal) {
  const auto convert = []<class T>(const T& value) -> Operand {
    if constexpr (std::is_constructible_v<Operand, T>) {
      return value;
    } else {
      fail("{} cannot be an operand; write a tensor with its type, as in fp32[2] [0.5, 1.5]", Attribute(value));
    }
  };
  return std::visit(convert, literal.variant());
}

Model parse_model(const TextSource& source) {
  return with_lexer(source, [&](Lexer& lexer) { return parse_functions(source, lexer); });
}

Exprs parse_fragment(const TextSource& source, Builder& builder,
                     const std::vector<std::pair<std::string, Expr>>& scope) {
  return with_lexer(source, [&](Lexer& lexer) { return Parser(source, lexer, builder).fragment(scope); });
}

}  // namespace graphmill
