#pragma once

#include "backends/onnx/exporters.h"
#include "formats/onnx/schemas.h"

namespace graphmill::to_onnx {

inline constexpr int64_t oldest_opset = 13;

/// One opset of ONNX, and what each op is in it.
class Target {
 public:
  explicit Target(int64_t opset);

  int64_t opset() const { return opset_; }
  /// For an op to which there is no objection.
  NodeSpec node_for(const Op& op) const { return node_for(op, opset_); }
  /// Why an op is no node of this opset, going by ONNX's own schemas; empty if it is one.
  Objection objection(const Op& op) const;
  /// Refuses an opaque op of ONNX's own whose definition has changed since the opset that it was read in.
  void expect_same_meaning(const Op& op, int64_t source_opset) const;

 private:
  NodeSpec node_for(const Op& op, int64_t opset) const;
  Objection objection(const Op& op, int64_t opset) const;

  int64_t opset_;
  ExporterTable exporters_;
  mutable OnnxSchemas schemas_;
};

}  // namespace graphmill::to_onnx
