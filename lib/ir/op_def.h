#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "ir/expr.h"

namespace graphmill {

class Rewriter;

struct OperandSpec {
  enum class Role : std::uint8_t {
    Data,   // a tensor of the element type that all the op's data operands share
    Index,  // a tensor of any integer type
    Mask,   // a tensor of bool
    List,
    Any,
  };
  enum class Count : std::uint8_t { One, Optional, Many };  // only the last operand may be Many

  std::string_view name;
  Role role = Role::Data;
  Count count = Count::One;
};

struct AttributeSpec {
  std::string_view name;
  Attribute fallback;  // it also gives the kind
  bool is_required = false;
  Texts choices;
};

/// The element types that an op's data operands may have.
enum class Accepts : std::uint8_t { Any, Numbers, Floats, Integers, Bools };

/// What a value holds at run time. An absent operand holds nothing.
using Datum = std::variant<std::monostate, Constant, std::vector<Tensor>>;
using Data = std::vector<Datum>;
using RunBlock = std::function<Data(const Block&, const Data& inputs)>;

/// The results of a kernel.
struct Tensors : std::vector<Tensor> {
  using vector::vector;
  Tensors(const Tensor& only) : vector{only} {}
  Tensors(vector<Tensor> all) : vector(std::move(all)) {}
};

/// Everything about one kind of op. It needs `infer`, and a `kernel`, a `decompose` or an `execute`; without `infer`
/// it is opaque.
struct OpDef {
  /// Checks what the signature cannot, and gives the result types. An unknown size becomes a fresh symbol.
  using TypeRule = std::function<Types(const Op&)>;
  /// Runs on an op whose operands are all constant, and whose types are checked and inferred from them. Results are
  /// cast to their types, so a kernel may compute in a wider one.
  using Kernel = std::function<Tensors(const Op&)>;
  /// Builds the same results from other ops, or declines.
  using Decomposition = std::function<Exprs(Rewriter&)>;

  std::string name;
  std::vector<OperandSpec> operands;
  std::vector<AttributeSpec> attributes;
  Accepts accepts = Accepts::Any;
  TypeRule infer;
  Kernel kernel;
  Decomposition decompose;

  /// The result for constant operands, where it can be had without reading them.
  std::function<std::optional<Constant>(const Op&)> defer;
  /// The symbolic elements of a short integer result.
  std::function<Shape(const Op&)> elements;
  /// The kernel of an op with lists or blocks.
  std::function<Data(const Op&, const Data& operands, const RunBlock&)> execute;
  /// The types of the inputs of every block. It is asked again, with its last answer, whenever the blocks have been
  /// built or inferred with that answer, until it no longer changes.
  std::function<Types(const Op&, const Types* last)> block_inputs;

  int block_count = 0;
  int result_count = 1;  // used where the operands' types are unknown
  bool is_commutative = false;
  bool is_elementwise = false;    // operands broadcast, and each element of the result comes from theirs at that place
  bool moves_data = false;        // every element of a result is an element of a data operand
  bool has_effects = false;       // never folded, merged, dropped or reordered against another such op
  bool decompresses = false;      // folding it would undo the compression of a weight
  bool is_reduction = false;      // it collapses its `axes` or its `axis`, and has `keep_dims`
  bool works_along_axis = false;  // it keeps the rank, and treats all axes but its `axis` alike
  bool is_debug = false;          // it only watches the model run, so the outputs are the same without it

  bool is_opaque() const { return !infer; }
  const OperandSpec& spec_at(std::size_t position) const { return operands[std::min(position, operands.size() - 1)]; }
  std::size_t position_of(std::string_view operand) const;
  bool has_operand(std::string_view operand) const;

  /// Builds the op with the Builder of its first Expr, and gives its first result: `ops::relu(x)`, or with attributes
  /// `ops::softmax({x}, {{"axis", -1}})`.
  Expr operator()(const Operands& given, const Attributes& settings = {}) const { return all(given, settings).at(0); }
  template <std::convertible_to<Operand>... Given>
  Expr operator()(const Given&... given) const {
    return all({Operand(given)...}).at(0);
  }
  Exprs all(const Operands& given, const Attributes& settings = {}) const;
};

/// Definitions by name.
class OpTable {
 public:
  struct Entry {
    const OpDef* def;
    std::string_view family;
  };

  void add(std::string_view family, std::initializer_list<std::reference_wrapper<const OpDef>> defs);
  const OpDef* find(std::string_view name) const;
  /// Refuses an unknown name.
  const OpDef& get(std::string_view name) const;
  /// Empty for an op that is not in the table.
  std::string_view family_of(const OpDef& def) const;
  const std::map<std::string_view, Entry>& entries() const { return entries_; }

 private:
  std::map<std::string_view, Entry> entries_;
};

}  // namespace graphmill
