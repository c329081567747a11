#pragma once

#include "frontends/keras/argument.h"

namespace graphmill::from_keras {

/// The Keras that saved a file, which decides what some layers mean.
struct Version {
  Version(std::string_view keras_version, std::string_view backend);

  bool is_at_least(int64_t major, int64_t minor = 0) const { return number >= std::pair(major, minor); }

  std::pair<int64_t, int64_t> number;
  bool is_multi_backend;  // Keras 2 before it became part of TensorFlow
  bool is_theano;
};

/// The arguments of one call of a layer.
struct Node {
  std::vector<Argument> positional;
  Argument keywords;
};

/// A layer, an op that is used as one, or a model, as the configuration describes it.
struct Layer {
  enum class Kind : std::uint8_t { Builtin, Operation, Custom };

  static Layer parse(const JsonNode& description);

  bool is(std::string_view builtin) const { return kind == Kind::Builtin && type == builtin; }
  bool is_functional() const { return is("Functional") || is("Model"); }
  bool is_sequential() const { return is("Sequential") || is("Pipeline"); }
  /// An entry of its configuration.
  Argument operator[](std::string_view key) const;

  Kind kind;
  std::string type;  // its class; for a TensorFlow function or op, a name such as `tf.math.add` or `tf.raw_ops.Add`
  std::string class_name;
  std::string name;
  JsonNode description;
  JsonNode config;
  /// A model's layers, a wrapper's layer or layers, or a recurrent layer's cell or cells.
  std::vector<Layer> parts;
  /// Its calls in the model that holds it.
  std::vector<Node> nodes;
  /// Its own, in Keras's order. Those of attention's projections count as its own.
  std::vector<Constant> weights;
};

}  // namespace graphmill::from_keras
