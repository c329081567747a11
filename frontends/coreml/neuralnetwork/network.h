#pragma once

#include <map>
#include <span>

#include "frontends/coreml/neuralnetwork/layer.h"
#include "support/hash_map.h"

namespace graphmill::from_coreml {

/// Builds the ops of a network's layers. Blobs are variables, which a `copy` may write again, so branches and loops
/// give those that they write as results.
class NetworkReader {
 public:
  /// `kept` are the blobs that are read once it has run.
  NetworkReader(Builder& builder, const Message& network, const Texts& kept);

  /// Whether every blob is [sequence, batch, C, H, W], as before iOS13. A sequence of one step is then held without
  /// its axis, since other formats want images of rank 4; such layers count their axes from the end.
  bool has_rank5_blobs() const { return has_rank5_blobs_; }

  void define(const std::string& blob, Expr value);
  Expr operator[](const std::string& blob) const;

  void read_layers() { read(steps_); }

  /// The first output of the last layer.
  std::string last_blob() const;

 private:
  struct Step {
    explicit Step(const Message& message);

    Message layer;
    std::string name;
    const coreml::FieldType* kind;
    Texts inputs;
    Texts outputs;
    std::vector<std::vector<Step>> blocks;  // if and else, or condition and body
  };
  using Steps = std::span<const Step>;

  /// How often each blob is read and written.
  struct Usage {
    explicit Usage(Steps steps = {}) { add(steps); }
    void add(Steps steps);

    std::map<std::string, int64_t> reads;
    std::map<std::string, int64_t> writes;
    int64_t layers = 0;
  };

  Value* find(const std::string& blob) const;
  bool is_read_outside(const std::string& blob, const Usage& inside) const;

  void read(Steps steps);
  void read_layer(const Step& step);
  Exprs read_custom_layer(const Step& step, const Layer& layer);
  /// Runs `work` with blobs of its own, and gives the values that `blobs` then have.
  Exprs in_scope(const Texts& blobs, const std::function<void()>& work);
  void read_branch(const Expr& condition, Steps when_true, Steps when_false);
  void read_loop(const Step& loop);
  Expr read_iteration(const Step& loop);

  Builder* builder_;
  ImporterTable program_ops_ = builtin_importers();
  LayerTable importers_;
  std::vector<Step> steps_;
  Usage usage_;
  int64_t reads_left_;  // a loop's layers are read more than once, which multiplies as loops nest
  bool has_rank5_blobs_;
  std::vector<HashMap<std::string, Value*>> scopes_{1};
};

}  // namespace graphmill::from_coreml
