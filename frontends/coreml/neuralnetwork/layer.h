#pragma once

#include <unordered_map>
#include <variant>

#include "frontends/coreml/neuralnetwork/message.h"
#include "frontends/coreml/node.h"

namespace graphmill::from_coreml {

/// A layer while it is imported. `layer->` asks its parameters.
///
/// Every blob is a float in Core ML. Here a size, an index or a truth value keeps its own type for as long as it can,
/// so that shapes stay known and other formats get the types that they expect.
class Layer {
 public:
  /// A parameter of an ML Program's op.
  struct Argument {
    Argument(std::string name, Attribute value) : name(std::move(name)), value(std::move(value)) {}
    Argument(std::string name, const Expr& value) : name(std::move(name)), value(Exprs(value)) {}
    Argument(std::string name, Exprs values) : name(std::move(name)), value(std::move(values)) {}

    std::string name;
    std::variant<Attribute, Exprs> value;
  };
  using Arguments = std::vector<Argument>;

  Layer(Builder& builder, const ImporterTable& program_ops, const std::string& name, const Message& parameters,
        Exprs inputs, int64_t output_count)
      : builder_(&builder),
        program_ops_(&program_ops),
        name_(&name),
        parameters_(&parameters),
        inputs_(std::move(inputs)),
        output_count_(output_count) {}

  Builder& builder() const { return *builder_; }
  const Message& operator*() const { return *parameters_; }
  const Message* operator->() const { return parameters_; }
  int64_t input_count() const { return std::ssize(inputs_); }
  int64_t output_count() const { return output_count_; }

  // An input: in the type that it has, as float32, as bool, and as an int64 tensor, vector or scalar.
  Expr input(int64_t position = 0) const;
  Expr operator[](int64_t position) const;
  Expr truth(int64_t position = 0) const;
  Expr indices(int64_t position) const;
  Expr vector(int64_t position) const;
  Expr number(int64_t position) const;
  /// Every input, of which there must be at least so many; and the same as float32.
  Exprs inputs(int64_t least) const;
  Exprs floats() const;
  /// An input as [sequence, batch, C, H, W].
  Expr sequence(int64_t position = 0) const;

  /// A field of weights; see weights.h.
  Expr weights(std::string_view field, const Ints& shape, int64_t channel_axis = 0) const;
  /// The same for the field `bias`, which is empty unless `hasBias` is set.
  Expr bias(const Ints& shape) const { return parameters_->flag("hasBias") ? weights("bias", shape) : Expr(); }

  /// Apple defines many layers by the op of an ML Program that does the same.
  Exprs as_op(const std::string& type, const Arguments& arguments) const;

 private:
  Builder* builder_;
  const ImporterTable* program_ops_;
  const std::string* name_;
  const Message* parameters_;
  Exprs inputs_;
  int64_t output_count_;
};

/// The operands of arithmetic: int64 if they are sizes and whole constants, and otherwise float32.
Exprs as_numbers(const Exprs& operands);

/// Runs `work`, which takes [batch, C, H, W], on a blob of rank 3 to 5.
Expr on_images(const Expr& x, const std::function<Expr(const Expr&)>& work);

/// The amounts before and after the height, and then the width, from a `BorderAmounts`.
Ints border_amounts(const Message& borders);

/// What an `ActivationParams` makes of a blob.
Expr activated(const Layer& layer, const Message& activation, const Expr& given);

/// A kind of layer, or a part of its name, and the op that it is.
struct LayerOp {
  const char* kind;
  const OpDef* def;
};
using LayerOps = std::initializer_list<LayerOp>;

/// Importers by the kind of layer.
using LayerTable = std::unordered_map<std::string, std::function<Exprs(const Layer&)>>;

// One for each file in layers/.
void add_elementwise_layers(LayerTable& table);
void add_generator_layers(LayerTable& table);
void add_image_layers(LayerTable& table);
void add_indexing_layers(LayerTable& table);
void add_layout_layers(LayerTable& table);
void add_learned_layers(LayerTable& table);
void add_recurrent_layers(LayerTable& table);
void add_reduction_layers(LayerTable& table);

}  // namespace graphmill::from_coreml
