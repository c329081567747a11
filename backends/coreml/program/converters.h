#pragma once

#include <functional>
#include <unordered_map>

#include "backends/coreml/program/mil_call.h"
#include "lower/lowering_table.h"

namespace graphmill::to_coreml {

/// How each op is written. An op is legal exactly if its converter takes it, so nothing illegal can be written. One
/// that it does not take is lowered to ops that Core ML has, or else left to its decomposition.
class MilConverters {
 public:
  using Converter = std::function<void(MilCall&)>;

  /// `in_float16`: floats are going to be computed in float16.
  MilConverters(Target target, bool in_float16);

  Target target() const { return target_; }
  bool in_float16() const { return in_float16_; }

  void add(OpDefs defs, const Converter& converter);

  /// Throws an ObjectionError if the op cannot be written as it stands.
  MilCall call_for(const Op& op) const;
  /// That objection, or an empty one.
  Objection objection(const Op& op) const;
  Exprs lower(Rewriter& op) const;

  LoweringTable lowerings;

 private:
  Target target_;
  bool in_float16_;
  std::unordered_map<const OpDef*, Converter> converters_;
};

// One for each file of converters/.
void add_compressed_converters(MilConverters& converters);
void add_control_converters(MilConverters& converters);
void add_elementwise_converters(MilConverters& converters);
void add_image_converters(MilConverters& converters);
void add_indexing_converters(MilConverters& converters);
void add_layer_converters(MilConverters& converters);
void add_layout_converters(MilConverters& converters);
void add_recurrent_converters(MilConverters& converters);
void add_reduction_converters(MilConverters& converters);
void add_slicing_converters(MilConverters& converters);
void add_window_converters(MilConverters& converters);

}  // namespace graphmill::to_coreml
