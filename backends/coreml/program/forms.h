#pragma once

#include <functional>
#include <unordered_map>

#include "backends/coreml/program/call.h"
#include "ir/rewriter.h"

namespace graphmill::to_coreml {

/// How each op is written. An op is legal exactly if its form takes it, so nothing illegal can be written. One that
/// it does not take is lowered to ops that Core ML has, or else left to its decomposition.
class Forms {
 public:
  using Defs = std::initializer_list<std::reference_wrapper<const OpDef>>;
  using Form = std::function<void(Call&)>;

  /// `in_float16`: floats are going to be computed in float16.
  Forms(Target target, bool in_float16);

  Target target() const { return target_; }
  bool in_float16() const { return in_float16_; }

  void add(Defs defs, const Form& form);
  /// An op's lowerings are tried in the order in which they were added.
  void add_lowering(Defs defs, const OpDef::Decomposition& lowering);

  /// Throws the reason why the op cannot be written as it stands.
  Call call_for(const Op& op) const;
  /// That reason, or nothing.
  std::string objection(const Op& op) const;
  Exprs lower(Rewriter& op) const;

 private:
  Target target_;
  bool in_float16_;
  std::unordered_map<const OpDef*, Form> forms_;
  std::unordered_map<const OpDef*, std::vector<OpDef::Decomposition>> lowerings_;
};

/// The same op on data of another type, with its results cast back.
Exprs computed_in(Rewriter& op, DType dtype);
/// A lowering for the ops that Core ML does not have for bool.
Exprs bools_as_integers(Rewriter& op);

// One for each file of forms/.
void add_compressed_forms(Forms& forms);
void add_control_forms(Forms& forms);
void add_elementwise_forms(Forms& forms);
void add_image_forms(Forms& forms);
void add_indexing_forms(Forms& forms);
void add_layer_forms(Forms& forms);
void add_layout_forms(Forms& forms);
void add_recurrent_forms(Forms& forms);
void add_reduction_forms(Forms& forms);
void add_slicing_forms(Forms& forms);
void add_window_forms(Forms& forms);

}  // namespace graphmill::to_coreml
