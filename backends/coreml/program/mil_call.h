#pragma once

#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "backends/coreml/types.h"
#include "backends/coreml/weights.h"
#include "ir/op.h"
#include "lower/objection.h"

namespace graphmill::to_coreml {

/// One op as a call of a MIL op. A converter (see converters.h) fills it in, and objects where Core ML has no way.
class MilCall {
 public:
  struct Read {
    const Value* value;
    DType dtype;
  };
  using Item = std::variant<Read, Constant, std::string>;
  struct Argument {
    std::string_view name;
    std::vector<Item> items;
  };
  enum class Binding : std::uint8_t { ByName, ByValue, AsAttributes };

  MilCall(const Op& op, Target target);

  const Op& operator*() const { return *op_; }
  const Op* operator->() const { return op_; }
  bool is_from(Target oldest) const { return target_ >= oldest; }

  void need(Target oldest, std::string_view what = "it") const;
  void need_floats() const;
  void need_numbers() const;
  void need_rank(int64_t least, int64_t most = highest_rank) const;
  void need_weight(std::string_view operand) const;

  // These leave out an operand that is absent.
  void pass(std::string_view name, const Values& values);
  void pass_as(std::string_view name, std::string_view operand) { pass(name, {op_->operand(operand)}); }
  void pass(std::string_view operand) { pass_as(operand, operand); }
  /// Every operand, under its own name.
  void pass_all();
  /// Every operand, of which only the first `free_operands` may be computed at run time.
  void pass_all_with_weights(std::size_t free_operands = 1);

  /// An integer becomes an int32, and a real number takes the type of the result.
  void set(std::string_view name, const Attribute& value);
  void set_constant(std::string_view name, const Constant& value) { arguments.push_back({name, {value}}); }
  /// Attributes that Core ML has under the same names.
  void copy(std::initializer_list<std::string_view> attributes);

  /// Core ML's name for the op. Empty if the result is the first operand as it is stored.
  std::string type;
  std::vector<Argument> arguments;
  Binding binding = Binding::ByName;
  /// In place of the stored type of the result.
  std::optional<DType> result_type;
  /// Core ML's op gives a mask and the values that it keeps, which another op then makes the result of.
  bool gives_sparse = false;

 private:
  const Op* op_;
  Target target_;
};

}  // namespace graphmill::to_coreml
