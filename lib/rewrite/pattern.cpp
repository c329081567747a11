#include "rewrite/pattern.h"

#include <absl/functional/function_ref.h>

#include "support/hash_map.h"
#include "support/text.h"

namespace graphmill {

struct Pattern::Node {
  enum class Kind : std::uint8_t { Anything, Constant, Number, Absent, Op, Either };

  Kind kind = Kind::Anything;
  std::string name;  // that the value is bound to
  std::string op;
  double number = 0;
  bool is_shared = false;
  std::vector<std::shared_ptr<const Node>> children;
};

namespace {

using Node = Pattern::Node;
using Kind = Node::Kind;
using Tree = std::shared_ptr<const Node>;

class Parser {
 public:
  explicit Parser(std::string_view text) : whole_(text), rest_(text) {}

  Tree parse() {
    Tree tree = alternatives();
    expect(trim(rest_).empty());
    return tree;
  }

 private:
  static Tree tree(Node node) { return std::make_shared<const Node>(std::move(node)); }

  Tree alternatives() {
    std::vector<Tree> terms{term()};
    while (take('|')) terms.push_back(term());
    return terms.size() == 1 ? terms[0] : tree({.kind = Kind::Either, .children = terms});
  }

  Tree term() {
    constexpr int deepest = 200;
    require(++depth_ <= deepest, "a pattern may be nested at most {} deep", deepest);
    Tree found = take('(') ? close(alternatives()) : tree(unbracketed_term());
    --depth_;
    return found;
  }

  Node unbracketed_term() {
    if (take('$')) return {.kind = Kind::Constant, .name = word()};
    const std::string text = word();
    if (take(':')) return {.kind = Kind::Either, .name = text, .children = {term()}};
    if (const auto number = parse_real(text)) return {.kind = Kind::Number, .number = *number};
    const bool is_optional = take('?');
    Node call{.kind = Kind::Op, .op = text, .is_shared = take('*')};
    if (!take('(')) return text == "none" ? Node{Kind::Absent} : Node{.name = text == "_" ? "" : text};
    while (!trim(rest_).starts_with(')') && (call.children.empty() || take(',')))
      call.children.push_back(alternatives());
    expect((!is_optional || !call.children.empty()) && take(')'));
    return is_optional ? Node{.kind = Kind::Either, .children = {tree(call), call.children[0]}} : call;
  }

  Tree close(Tree inner) {
    expect(take(')'));
    return inner;
  }

  std::string word() {
    rest_ = trim(rest_);
    std::string text(rest_.substr(0, rest_.find_first_of(" \n(),|:?*$")));
    expect(!text.empty());
    rest_.remove_prefix(text.size());
    return text;
  }

  bool take(char symbol) {
    rest_ = trim(rest_);
    if (!rest_.starts_with(symbol)) return false;
    rest_.remove_prefix(1);
    return true;
  }

  void expect(bool condition) const {
    if (!condition) fail("the pattern {} is malformed at {}", quote(whole_), quote(rest_));
  }

  std::string_view whole_;
  std::string_view rest_;
  int depth_ = 0;
};

bool is_number(const Value& value, double number, const Op& user) {
  constexpr double float_precision = 3e-7;  // an exporter may have rounded twice
  const std::optional<double> found = value.scalar();
  if (!found) return false;
  const bool keeps_rank =
      value.rank() == 0 || !user.def().is_elementwise || std::ranges::any_of(user.operands(), [&](const Value* other) {
        return other && other != &value && other->type().has_rank() && other->rank() >= value.rank();
      });
  if (!keeps_rank || !is_float(value.dtype())) return keeps_rank && *found == number;
  const bool is_exact =
      value.dtype() == DType::Float64 || Tensor::scalar(number, DType::Float16).item<double>() == number;
  return *found == Tensor::scalar(number, value.dtype()).item<double>() ||
         std::abs(*found - number) <= (is_exact ? 1e-15 : float_precision) * std::abs(number);
}

/// Backtracks: each step is given what remains to be done, and undoes itself if that fails.
class Matcher {
 public:
  using Rest = absl::FunctionRef<bool()>;

  bool match_root(const Node& node, Op& op, const Rest& rest) {
    if (node.kind == Kind::Op) return match_op(node, op, true, rest);
    return bind(node, op.result_count() > 0 ? &op.result() : nullptr, [&] {
      return node.kind == Kind::Anything
                 ? rest()
                 : std::ranges::any_of(node.children, [&](const Tree& child) { return match_root(*child, op, rest); });
    });
  }

  bool inner_ops_are_private() const {
    const auto is_matched = [&](const Op* op) { return std::ranges::find(ops_, op, &Matched::op) != ops_.end(); };
    for (const auto& [op, is_shared] : ops_) {
      for (const Value* result : is_shared ? Values() : op->results()) {
        for (const Use* use = result->first_use(); use; use = use->next()) {
          if (!is_matched(use->user())) return false;
        }
      }
    }
    return true;
  }

  Match::Bindings bindings;

 private:
  struct Matched {
    const Op* op;
    bool is_shared;
  };

  bool match(const Node& node, Value* value, const Op& user, bool is_shared, const Rest& rest) {
    return bind(node, value, [&] {
      switch (node.kind) {
        case Kind::Anything: return rest();
        case Kind::Absent: return !value && rest();
        case Kind::Constant: return value && value->constant() && rest();
        case Kind::Number: return value && is_number(*value, node.number, user) && rest();
        case Kind::Op:
          return value && value->producer() && value == &value->producer()->result() &&
                 match_op(node, *value->producer(), is_shared || node.is_shared, rest, is_shared || node.is_shared);
        default:
          return std::ranges::any_of(node.children,
                                     [&](const Tree& child) { return match(*child, value, user, is_shared, rest); });
      }
    });
  }

  bool match_op(const Node& node, const Op& op, bool is_shared, const Rest& rest, bool shares_operands = false) {
    if (op.name() != node.op || node.children.size() > op.operand_count()) return false;
    ops_.push_back({&op, is_shared});
    const bool found = match_operands(node, op, 0, false, shares_operands, rest) ||
                       (op.def().is_commutative && match_operands(node, op, 0, true, shares_operands, rest));
    ops_.pop_back();
    return found;
  }

  bool match_operands(const Node& node, const Op& op, std::size_t first, bool swapped, bool is_shared,
                      const Rest& rest) {
    if (first == node.children.size()) return rest();
    return match(*node.children[first], op.operand(swapped ? 1 - first : first), op, is_shared,
                 [&] { return match_operands(node, op, first + 1, swapped, is_shared, rest); });
  }

  bool bind(const Node& node, Value* value, const Rest& rest) {
    if (node.name.empty()) return rest();
    const auto bound = std::ranges::find(bindings, node.name, &Match::Bindings::value_type::first);
    if (bound != bindings.end()) return bound->second == value && rest();
    bindings.emplace_back(node.name, value);
    const bool found = rest();
    bindings.pop_back();
    return found;
  }

  std::vector<Matched> ops_;
};

bool may_root(const Node& node, const OpDef& def) {
  if (node.kind != Kind::Either) return node.kind == Kind::Anything || node.op == def.name;
  return std::ranges::any_of(node.children, [&](const Tree& child) { return may_root(*child, def); });
}

}  // namespace

Expr Match::operator[](std::string_view name) {
  const auto bound = std::ranges::find(*bindings_, name, &Bindings::value_type::first);
  return use(bound == bindings_->end() ? nullptr : bound->second);
}

Pattern::Pattern(std::string_view text) : root_(Parser(text).parse()) {}

bool Pattern::may_match(const OpDef& root) const { return may_root(*root_, root); }

bool Pattern::match(Op& root, const std::function<bool(const Match::Bindings&)>& accept) const {
  Matcher matcher;
  return matcher.match_root(*root_, root, [&] { return matcher.inner_ops_are_private() && accept(matcher.bindings); });
}

Resume apply_first(Program& program, Op& op, const std::vector<Rewrite>& rewrites) {
  Resume resume;
  for (const Rewrite& rewrite : rewrites) {
    const auto accept = [&](const Match::Bindings& bindings) {
      Match match(program, op, bindings);
      resume = attempt(match, [&] { return rewrite.build(match); });
      return resume.has_value();
    };
    if (rewrite.pattern.match(op, std::cref(accept))) break;
  }
  return resume;
}

bool apply_everywhere(Program& program, const std::vector<Rewrite>& rewrites) {
  HashMap<const OpDef*, std::vector<Rewrite>> by_root;
  return sweep(program, [&](Op& op) {
    const auto [entry, is_new] = by_root.try_emplace(&op.def());
    const auto may_match = [&](const Rewrite& rewrite) { return rewrite.pattern.may_match(op.def()); };
    if (is_new) std::ranges::copy_if(rewrites, std::back_inserter(entry->second), may_match);
    return apply_first(program, op, entry->second);
  });
}

}  // namespace graphmill
