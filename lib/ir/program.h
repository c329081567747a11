#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "ir/op_def.h"
#include "ir/ports.h"

namespace graphmill {

inline constexpr std::string_view main_function = "main";

/// "author", "license", "description", "version", and whatever else the source says of itself.
using Metadata = std::map<std::string, std::string>;

/// One function of a model: a block, with its inputs and outputs, and the constants that it reads.
class Program {
 public:
  /// An output's name is its own: one value may fill several, or be an input too.
  struct Output {
    std::string name;
    Value* value;
  };

  Block& body() const { return *body_; }

  Values inputs() const { return body_->inputs(); }
  /// Each dimension is a constant or a symbol. One that is unknown gets a symbol named after the input and the axis.
  Value& add_input(std::string name, const Type& type);
  /// The symbols of the inputs, in order of appearance.
  std::vector<Symbol> symbols() const;

  std::vector<Output> outputs() const;
  void set_outputs(const std::vector<Output>& outputs);

  Value& add_constant(const Constant& constant);
  /// Those that something reads, in order of first use.
  Values constants() const;

  /// The definition that stands in for an op that we do not know.
  const OpDef& opaque_def(const std::string& name);

  /// `type`, with a fresh symbol for each unknown size.
  Type with_fresh_symbols(const Type& type);

  /// Removes an op that nothing reads. It stays in memory until `collect_garbage`, so that pointers to it stay valid.
  void erase(Op& op);
  /// Erases `op` if it is dead, and then whatever only it read.
  void erase_if_dead(Op& op);
  void clear_blocks(Op& op);
  /// Frees erased ops and unread constants.
  void collect_garbage();

  /// Where it is, for a message: `function "decode"`.
  std::string place() const;

  std::string name{main_function};
  Ports ports;
  /// What the user promises of the values of inputs, by their names.
  std::map<std::string, Dim::Bounds> input_ranges;
  /// If not empty, the only combinations of the symbols' sizes that the user wants. The first is the usual one.
  std::vector<std::map<std::string, int64_t>> listed_sizes;
  Metadata metadata;

 private:
  std::unique_ptr<Block> body_ = std::make_unique<Block>();
  std::vector<std::string> output_names_;
  std::vector<std::unique_ptr<Value>> constants_;
  std::map<std::string, OpDef> opaque_defs_;
  std::vector<std::unique_ptr<Op>> erased_ops_;
  std::vector<std::unique_ptr<Block>> erased_blocks_;
  int64_t local_symbols_ = 0;
};

/// A copy with the same names, types and origins. The two share their weights.
Program clone(const Program& program);

}  // namespace graphmill
