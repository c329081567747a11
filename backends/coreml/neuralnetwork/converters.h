#pragma once

#include <functional>
#include <unordered_map>

#include "backends/coreml/neuralnetwork/layers.h"
#include "lower/lowering_table.h"

namespace graphmill::to_coreml {

/// How each op becomes layers. An op is legal exactly if its converter takes it.
class LayerConverters {
 public:
  /// Gives the blobs of the op's results, which may be those of its operands.
  using Converter = std::function<Blobs(Layers&)>;

  explicit LayerConverters(Target target);

  Target target() const { return target_; }

  void add(OpDefs defs, const Converter& converter);
  /// One layer without parameters, which takes all the operands.
  void add_direct(const OpDef& def, std::string_view kind);

  /// Throws an ObjectionError if the op cannot be written as it stands. There are none for a branch or a loop, which
  /// the writer spells out.
  Layers layers_for(const Op& op) const;
  /// That objection, or an empty one.
  Objection objection(const Op& op) const;

  LoweringTable lowerings;

 private:
  Target target_;
  std::unordered_map<const OpDef*, Converter> converters_;
};

// One for each file of converters/.
void add_control_converters(LayerConverters& converters);
void add_elementwise_converters(LayerConverters& converters);
void add_indexing_converters(LayerConverters& converters);
void add_layer_converters(LayerConverters& converters);
void add_layout_converters(LayerConverters& converters);
void add_recurrent_converters(LayerConverters& converters);
void add_window_converters(LayerConverters& converters);

}  // namespace graphmill::to_coreml
