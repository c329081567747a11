#pragma once

#include <string_view>
#include <variant>
#include <vector>

#include "backends/coreml/neuralnetwork/encoding.h"
#include "backends/coreml/types.h"
#include "ir/op.h"
#include "lower/objection.h"

namespace graphmill::to_coreml {

/// What a layer reads or writes. It holds floats, whatever the type of the value, and a scalar has the shape [1].
struct Blob {
  /// The output of a layer of the same op, by its number among them.
  enum class Own : std::uint32_t {};

  Blob(const Value* value) : source(value) {}
  Blob(Constant constant) : source(std::move(constant)) {}
  Blob(Own output) : source(output) {}
  static Blob number(double value) { return Constant(Tensor::scalar(value, DType::Float32)); }

  std::variant<const Value*, Constant, Own> source;
};

struct Blobs : std::vector<Blob> {
  using vector::vector;
  Blobs(const Blob& only) : vector{only} {}
  Blobs(vector<Blob> all) : vector(std::move(all)) {}
};

struct Layer {
  std::string_view kind;
  Blobs inputs;
  Fields parameters;
  std::size_t output_count = 1;
};

/// The layers for one op. A converter (see converters.h) adds them, and objects where the format has no way.
class Layers {
 public:
  Layers(const Op& op, Target target) : op_(&op), target_(target) {}

  const Op& operator*() const { return *op_; }
  const Op* operator->() const { return op_; }
  Blob operator[](std::string_view operand) const { return op_->operand(operand); }
  Blobs operands() const;

  Target target() const { return target_; }
  /// For a parameter that came with iOS14. A kind of layer that did is seen by itself.
  void need_ios14(std::string_view what = "it");
  void need_floats() const;
  void need_rank(int64_t least, int64_t most = highest_rank) const;
  const Constant& need_constant(std::string_view operand) const;

  Blob add(std::string_view kind, Blobs inputs, Fields parameters = {});
  Blobs add(Layer layer);

  /// One size may be flexible.
  Blob reshaped(const Blob& x, const Shape& shape);

  /// A layer that wants an image, on `x` with axes of size 1 added at the end until its rank is 4.
  Blob add_on_image(std::string_view kind, Blobs inputs, Fields parameters);

  std::vector<Layer> list;
  Blobs results;
  Target oldest_target = Target::IOS13;

 private:
  const Op* op_;
  Target target_;
  std::uint32_t output_count_ = 0;
};

}  // namespace graphmill::to_coreml
