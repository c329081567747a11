#pragma once

#include <functional>
#include <unordered_map>

#include "frontends/keras/layer.h"
#include "import/layers.h"
#include "ops/algebra.h"
#include "support/log.h"
#include "support/unique_names.h"

namespace graphmill::from_keras {

class Call;

/// Builds the results of a call. One that returns none declines, and the layer becomes an opaque op.
using Importer = std::function<Exprs(Call&)>;

/// Importers by `Layer::type`. Keras 3's ops are under `ops.`: `ops.Add`.
class Importers {
 public:
  /// `types` has spaces between the names.
  void add(std::string_view types, const Importer& importer);
  /// For layers whose result has the mask of their input.
  void add_masking(std::string_view types, const Importer& importer);
  /// `#` in `types` stands for 1D, 2D and 3D.
  void add_ranked(std::string_view types, const std::function<Exprs(Call&, int64_t spatial_axes)>& importer);
  const Importer* find(const Layer& layer) const;

 private:
  std::unordered_map<std::string, Importer> importers_;
};

/// What all calls in one model share.
struct Import {
  Builder& builder;
  const Version& version;
  const Log& log;
  Importers importers;
  UniqueNames names;
  std::vector<Program::Output> next_states;  // of stateful layers
  int64_t calls_left = 1'000'000;            // shared models in shared models multiply
  std::optional<int64_t> rank_before_opaque_op;
};

/// One call of a layer, with its tensors at hand.
class Call {
 public:
  Call(Import& import, const Layer& layer, Node node, std::string path);

  Builder& builder() const { return import.builder; }
  bool is_keras3() const { return import.version.is_at_least(3); }

  /// A keyword of the call, or else an entry of the configuration.
  Argument operator[](std::string_view key) const;
  /// The same for one that may be given by its position, or under any of `keys`, which has spaces between them.
  Argument argument(std::size_t position, std::string_view keys) const;
  /// The first argument.
  Argument inputs() const;

  /// The type that the layer computes in. A mixed policy counts as float32, the type of its weights.
  DType dtype() const;
  /// A tensor as Keras passes it: a float has the layer's type.
  Expr tensor(const Argument& argument) const;
  Expr x() const { return tensor(inputs()); }
  /// `x`, as floats whatever it is.
  Expr floats() const;
  /// The argument `mask`, or else the mask of `x`, as bools.
  Expr mask() const;
  layers::Channels channels() const;

  /// The next of the layer's weights, in its type. `role` becomes part of its name.
  Expr weight(std::string_view role);
  Expr weight_if(bool is_present, std::string_view role) { return is_present ? weight(role) : Expr(); }
  /// The same, as it is stored.
  Expr stored_weight(std::string_view role);
  /// For those that only training needs.
  void skip_other_weights() { weights_used_ = layer.weights.size(); }
  void check_all_weights_used() const;

  /// A call of a layer inside this one.
  Call of_part(const Layer& part, Node arguments) const;
  /// Builds the call. Each result has a name, and its mask if it has one.
  std::vector<Argument> run();

  Import& import;
  const Layer& layer;
  Node node;
  std::string path;
  /// For an importer to set: the masks of the first results.
  Exprs masks;
  /// The types of the results that others read, as far as the configuration tells them.
  Types expected{Type()};

 private:
  Exprs build();
  Exprs build_opaque();

  std::size_t weights_used_ = 0;
};

/// `x` after the function or layer that the entry `key` of the configuration names.
Expr activated(const Call& call, const Expr& x, std::string_view key = "activation");
/// Over several axes, and the places where `mask` is true. A row with no such place is uniform, or else zeros.
Expr masked_softmax(const Expr& x, const Ints& axes, const Expr& mask = {}, bool zeroes_masked = false);
/// Whether the layer Softmax does the latter.
inline bool softmax_zeroes_masked(const Call& call) { return call.import.version.is_at_least(3, 10); }
/// x / sqrt(max(sum(x * x), least))
Expr unit_length(const Expr& x, const Ints& axes, double least);
/// To the given height and width, as `tf.image.resize` does. Nothing, for a method that is not supported.
Expr resized_image(const Expr& x, const Expr& sizes, const std::string& method, layers::Channels channels,
                   layers::Alignment alignment = layers::Alignment::Centres);
/// Of a convolution with this kernel.
layers::Geometry geometry_of(const Call& call, const Expr& kernel);
/// The operands of an op, where plain numbers take the type of the tensors unless it is of a lower kind.
Exprs in_common_type(const Call& call, const std::vector<Argument>& arguments);
/// Whether recurrent layers and TimeDistributed hand their mask on, which Keras 3.16 does not.
inline bool wrappers_keep_masks(const Call& call) { return !call.import.version.is_at_least(3, 16); }

// One for each file in layers/ and ops/.
void add_activation_layers(Importers& table);
void add_attention_layers(Importers& table);
void add_audio_layers(Importers& table);
void add_dense_layers(Importers& table);
void add_merging_layers(Importers& table);
void add_normalisation_layers(Importers& table);
void add_preprocessing_layers(Importers& table);
void add_recurrent_layers(Importers& table);
void add_reshaping_layers(Importers& table);
void add_window_layers(Importers& table);
void add_arithmetic_ops(Importers& table);
void add_tensor_ops(Importers& table);

}  // namespace graphmill::from_keras
