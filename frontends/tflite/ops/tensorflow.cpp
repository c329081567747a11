#include "frontends/tflite/table.h"
#include "import/numpy_indexing.h"
#include "ops/activation.h"
#include "ops/algebra.h"
#include "ops/coordinates.h"
#include "ops/indexing.h"
#include "ops/shaping.h"
#include "support/text.h"

// The ops that are TensorFlow's, or nearly.
namespace graphmill::from_tflite {
namespace {

/// TFLite spells these in capitals, with underscores between the words.
constexpr std::string_view same_names =
    "Abs Add AddN ArgMax ArgMin Atan2 BatchToSpaceND Bitcast BitwiseXor BroadcastArgs BroadcastTo Bucketize Cast Ceil "
    "ComplexAbs Cos Cumsum DepthToSpace Div Elu Equal Exp ExpandDims Fill Floor FloorDiv FloorMod Gather GatherNd "
    "Greater "
    "GreaterEqual If Imag LeakyRelu Less LessEqual Log LogSoftmax LogicalAnd LogicalNot LogicalOr MatrixDiag "
    "MatrixSetDiag Maximum Mean Minimum MirrorPad Mul Neg NotEqual OneHot Pack Pad Pow RFFT2D RandomStandardNormal "
    "RandomUniform Range Rank Real Relu Relu6 ResizeBilinear ResizeNearestNeighbor ReverseSequence ReverseV2 "
    "RightShift "
    "Round Rsqrt ScatterNd SegmentSum Select SelectV2 Shape Sign Sin Slice SpaceToBatchND SpaceToDepth SparseToDense "
    "Split SplitV Sqrt Square SquaredDifference Squeeze StridedSlice Sub Sum Tanh Tile Transpose Unique Unpack "
    "UnsortedSegmentMax UnsortedSegmentMin UnsortedSegmentProd UnsortedSegmentSum Where While ZerosLike";

constexpr std::pair<std::string_view, const char*> other_names[] = {
    {"AudioSpectrogram", "AudioSpectrogram"},
    {"BATCH_MATMUL", "BatchMatMulV2"},
    {"DENSIFY DEQUANTIZE QUANTIZE", "Identity"},
    {"FAKE_QUANT", "FakeQuantWithMinMaxArgs"},
    {"LOCAL_RESPONSE_NORMALIZATION", "LRN"},
    {"LOGISTIC", "Sigmoid"},
    {"PADV2", "PadV2"},
    {"REDUCE_ALL REDUCE_MIN", "Min"},
    {"REDUCE_ANY REDUCE_MAX", "Max"},
    {"REDUCE_PROD", "Prod"},
    {"STABLEHLO_COMPOSITE", "PartitionedCall"},
    {"TOPK_V2", "TopKV2"},
};

std::string in_capitals(std::string_view name) {
  std::string spelled;
  for (std::size_t i = 0; i < name.size(); ++i) {
    if (i > 0 && std::isupper(name[i]) != 0 && std::islower(name[i - 1]) != 0) spelled += '_';
    spelled += static_cast<char>(std::toupper(name[i]));
  }
  return spelled;
}

/// Runs `importer` on the node as `change` leaves it.
Importer adapted(const Importer& importer, const std::function<void(Node&)>& change) {
  return [=](Node node) {
    change(node);
    return importer(node);
  };
}

/// The operand counts only if it is a vector.
void take_shape_from_option(Node& node) {
  const Expr given = node.optional_input(1);
  if (given && given.dtype() == DType::Int32 && (given.rank() == 1 || !node.has("new_shape"))) return;
  const Ints shape = node.ints("new_shape");
  node.operands = {node.item(0), node.builder->ints(shape == Ints{0} ? Ints() : shape)};  // [0] once meant a scalar
}

/// A start is moved as far as it takes for the update to fit.
Expr update_slice(const Node& node) {
  const Expr x = node.input(0);
  const Expr update = node.input(1);
  const Expr starts = ops::maximum(ops::minimum(node.index_vector(2), ops::shape(x) - ops::shape(update)), 0);
  Ints cut = iota(0, x.rank());
  std::erase_if(cut, [&](int64_t axis) { return x.dim(axis) == update.dim(axis); });
  if (cut.empty()) return update;
  if (cut.size() > 1)
    return assigned(x, {std::vector(x.rank(), Subscript{true, true}), starts, starts + ops::shape(update)}, update);
  const Expr places = positions_along(update, cut[0]) + gathered(starts, cut[0], 0);
  return ops::scatter_along_axis({x, expanded(places, update.shape()), update}, {{"axis", cut[0]}});
}

void add_activations(ImporterTable& table) {
  table.direct("HARD_SWISH", ops::hard_swish);
  table.direct("PRELU", ops::prelu);
  table.add("RELU_N1_TO_1", [](const Node& node) { return ops::clip(node.input(0), -1, 1); });
  table.add("RELU_0_TO_1", [](const Node& node) { return ops::clip(node.input(0), 0, 1); });
  table.add("GELU", [](const Node& node) {
    return ops::gelu({node.input(0)}, {{"mode", node.flag("approximate") ? "TANH_APPROXIMATION" : "EXACT"}});
  });
  table.add("SOFTMAX", [](const Node& node) {
    return ops::softmax(node.real("beta") == 1 ? node.input(0) : node.input(0) * node.real("beta"));
  });
}

}  // namespace

void add_tensorflow_importers(ImporterTable& table) {
  const ImporterTable tensorflow = from_tensorflow::builtin_importers();
  for (const std::string& name : tensorflow.names()) {
    table.add("Flex" + name, adapted(tensorflow.get(name), [name](Node& node) { node.type = name; }));
  }
  for (const std::string_view name : split_text(same_names, ' '))
    table.add(in_capitals(name), tensorflow.get(std::string(name)));
  for (const auto& [names, name] : other_names) table.add(names, tensorflow.get(name));

  table.add("RESHAPE", adapted(tensorflow.get("Reshape"), take_shape_from_option));
  table.add("CONCATENATION", adapted(tensorflow.get("ConcatV2"), [](Node& node) {
              node.operands.emplace_back(node.builder->ints({node.integer("axis")}));
            }));
  const auto pad_and_suppress = [](Node& node) {
    node.attributes = {{"pad_to_max_output_size", true}, {"also_suppresses", true}};
  };
  table.add("NON_MAX_SUPPRESSION_V4", adapted(tensorflow.get("NonMaxSuppressionV4"), pad_and_suppress));
  table.add("NON_MAX_SUPPRESSION_V5", adapted(tensorflow.get("NonMaxSuppressionV5"), pad_and_suppress));
  table.add("EMBEDDING_LOOKUP", [](const Node& node) { return gathered(node.input(1), node.input(0), 0); });
  table.add("DYNAMIC_UPDATE_SLICE", update_slice);
  add_activations(table);
}

}  // namespace graphmill::from_tflite
