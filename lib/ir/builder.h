#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <unordered_map>
#include <vector>

#include "ir/program.h"

namespace graphmill {

/// Adds ops to a program. It checks and infers types as it goes, and folds what is cheap to fold.
class Builder {
 public:
  enum class Folding : std::uint8_t { On, Off };
  enum class Names : std::uint8_t { Drop, Keep };
  /// Builds a block from its inputs, and gives its outputs. A loop's body is built again if its types widen.
  using Body = std::function<Exprs(const Exprs& inputs)>;
  using Mapping = std::unordered_map<const Value*, Value*>;
  struct Axis {
    Expr value;
    int64_t axis;
  };

  /// No block is nested deeper, which bounds every recursion over blocks.
  static constexpr int deepest_nesting = 64;

  /// Appends to the program's body.
  explicit Builder(Program& program, Folding folding = Folding::On);
  /// Inserts before `op`, with its origin.
  Builder(Program& program, Op& op);
  Builder(const Builder&) = delete;
  Builder& operator=(const Builder&) = delete;

  Program& program() const { return *program_; }
  /// The source node that the ops to come stand for.
  void set_origin(std::shared_ptr<const Origin> origin) { origin_ = std::move(origin); }
  void set_origin(Origin origin) { origin_ = std::make_shared<const Origin>(std::move(origin)); }

  /// A value that is defined before the insertion point, or null, as an Expr.
  Expr use(Value* value);
  Exprs use(const Values& values);
  Expr constant(const Constant& constant);
  Expr scalar(double value, DType dtype) { return constant(Tensor::scalar(value, dtype)); }
  Expr ints(const Ints& values) { return constant(Tensor::vector(values)); }

  Exprs build_all(const OpDef& def, const Operands& operands, const Attributes& attributes = {},
                  const std::vector<Body>& blocks = {});
  /// The first result.
  Expr build(const OpDef& def, const Operands& operands, const Attributes& attributes = {});
  /// Never folds.
  Op& add_op(const OpDef& def, const Operands& operands, const Attributes& attributes = {},
             const std::vector<Body>& blocks = {});
  /// An op without a definition, whose result types are taken on trust.
  Exprs opaque(const std::string& name, const Operands& operands, const Attributes& attributes, const Types& results);

  /// Copies a block's ops here, with `inputs` for its own, and gives its outputs. A copy that runs under other
  /// conditions than the original (one trip of a loop) drops the values' names.
  Exprs inline_block(const Block& block, const Exprs& inputs, Names names = Names::Drop);
  Exprs inline_block(const Block& block, const Exprs& inputs, Mapping& mapping, Names names);
  /// The same for one op, which gives its results.
  Exprs copy(const Op& op, Mapping& mapping, Names names);

  /// A value in reach that has this size, from which it can be read at run time.
  std::optional<Axis> find_size(const Dim& size);

 protected:
  /// The ops added at the insertion point, in order. Some may be erased.
  const std::vector<Op*>& added() const { return added_; }

 private:
  Values resolve(const OpDef& def, const Operands& operands);
  void fill_block(Block& block, const Types& inputs, const Body& body);

  Program* program_;
  Block* block_;
  Op* before_ = nullptr;
  Folding folding_ = Folding::On;
  std::shared_ptr<const Origin> origin_;
  int depth_ = 0;
  Values in_reach_;
  std::vector<Op*> added_;
};

}  // namespace graphmill
