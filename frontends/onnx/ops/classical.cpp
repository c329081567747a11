#include <cmath>

#include "frontends/onnx/table.h"
#include "ops/activation.h"
#include "ops/algebra.h"
#include "ops/linear.h"
#include "ops/reduction.h"

// The ops of ai.onnx.ml that are arithmetic on tensors. Those that are given strings decline.
namespace graphmill::from_onnx {
namespace {

/// An attribute that is a list of numbers. Empty if it is absent.
Expr numbers(const Node& node, std::string_view name) {
  return node.has(name) ? node.input_or_attribute(0, name) : Expr();
}

Expr features(const Node& node) {
  const Expr x = node.input(0);
  require(x.rank() == 1 || x.rank() == 2, "takes a row of features or a batch of rows, not {}", x.type());
  return x;
}

Expr float_rows(const Expr& x) { return cast_to(x.rank() == 1 ? unsqueezed(x, {0}) : x, DType::Float32); }

Expr scaler(Node& node) {
  const Expr x = features(node);
  const DType wide = x.dtype() == DType::Float64 ? x.dtype() : DType::Float32;
  require(node.has("offset") && node.has("scale"), "needs an offset and a scale");
  const Expr centred = cast_to(x, wide) - cast_to(numbers(node, "offset"), wide);
  return cast_to(centred * cast_to(numbers(node, "scale"), wide), DType::Float32);
}

Expr normalizer(Node& node) {
  const std::string kind = node.text("norm", "MAX");
  require(kind == "MAX" || kind == "L1" || kind == "L2", "the norm {:?} is unknown", kind);
  const Expr x = cast_to(features(node), DType::Float32);
  const Expr norm = reduced(kind == "MAX"  ? ops::reduce_max
                            : kind == "L1" ? ops::reduce_l1_norm
                                           : ops::reduce_l2_norm,
                            x, {-1});
  return x / ops::select(ops::equal(norm, 0), 1, norm);
}

Expr binarizer(Node& node) {
  const Expr x = node.input(0);
  const double threshold = static_cast<float>(node.real("threshold", 0));
  return cast_to(x > (is_float(x.dtype()) ? threshold : std::floor(threshold)), x.dtype());
}

Expr imputer(Node& node) {
  const Expr x = features(node);
  const Expr fills = numbers(node, is_float(x.dtype()) ? "imputed_value_floats" : "imputed_value_int64s");
  require(static_cast<bool>(fills), "has no imputed values for {}", x.type());
  const double missing = static_cast<float>(node.real("replaced_value_float", 0));
  const Expr is_missing = !is_float(x.dtype())  ? ops::equal(x, node.integer("replaced_value_int64", 0))
                          : std::isnan(missing) ? ops::is_nan(x)
                                                : ops::equal(x, missing);
  return ops::select(is_missing, cast_to(fills, x.dtype()), x);
}

Expr array_feature_extractor(Node& node) {
  const Expr found = gathered(node.input(0), reshaped(node.input(1), {-1}), -1);
  return found.rank() == 1 ? unsqueezed(found, {0}) : found;
}

/// Each input is cut or padded to its width.
Expr feature_vectorizer(Node& node) {
  const Ints widths = node.ints("inputdimensions");
  require(!widths.empty() && widths.size() == node.inputs().size(),
          "inputdimensions must have an entry for each input");
  const auto part = [&](int64_t i) {
    const Expr x = float_rows(node.input(i));
    const Expr rows = reshaped(x, {x.dim(0), product(sublist(x.shape(), 1))});
    return padded(rows, {0}, {widths[i] - rows.dim(1)});
  };
  return concatenated(map(iota(0, std::ssize(widths)), part), 1);
}

Exprs one_hot_encoder(Node& node) {
  if (!node.has("cats_int64s")) return {};
  const Expr x = unsqueezed(cast_to(node.input(0), DType::Int64), {-1});
  return cast_to(ops::equal(x, numbers(node, "cats_int64s")), DType::Float32);
}

/// LabelEncoder's "keys" or "values". Empty if they are strings.
Expr column(const Node& node, const std::string& name) {
  if (node.has(name + "_tensor")) return node.builder().constant(node.tensor(name + "_tensor"));
  return numbers(node, name + (node.has(name + "_floats") ? "_floats" : "_int64s"));
}

Expr default_label(const Node& node, DType dtype) {
  if (node.has("default_tensor")) return node.builder().constant(node.tensor("default_tensor").reshaped({1}));
  if (is_float(dtype))
    return node.builder().constant(Tensor::vector(Reals{node.real("default_float", -0.0)}).cast(dtype));
  return cast_to(node.builder().ints({node.integer("default_int64", -1)}), dtype);
}

Exprs label_encoder(Node& node) {
  const Expr keys = column(node, "keys");
  const Expr values = column(node, "values");
  if (!keys || !values) return {};
  require(keys.rank() == 1 && keys.shape() == values.shape(), "needs a value for each key");
  const Expr x = unsqueezed(node.input(0), {-1});
  Expr matches = ops::equal(x, keys);
  if (keys->constant()->statistics().has_nan) matches = matches | (ops::is_nan(x) & ops::is_nan(keys));
  const Expr places = ops::select({matches, positions(node.builder(), keys.dim(0)), keys.dim(0).value()});
  return gathered(concatenated({values, default_label(node, values.dtype())}, 0),
                  reduced(ops::reduce_min, places, {-1}, false), 0);
}

Expr linear_scores(const Node& node, int64_t count) {
  require(count > 0 && node.has("coefficients"), "needs coefficients for at least one score");
  return ops::linear(float_rows(features(node)), reshaped(numbers(node, "coefficients"), {count, -1}),
                     numbers(node, "intercepts"));
}

Expr transformed(const Node& node, const Expr& scores) {
  const std::string transform = node.text("post_transform", "NONE");
  if (transform == "NONE") return scores;
  // Runtimes do not agree on what a transform makes of a single score.
  require(scores.dim(1) != 1 && (transform == "LOGISTIC" || transform == "SOFTMAX"),
          "the post_transform {:?} of {} scores is not supported; export the model with raw scores", transform,
          scores.dim(1));
  return transform == "LOGISTIC" ? ops::sigmoid(scores) : ops::softmax(scores);
}

Exprs linear_classifier(Node& node) {
  if (node.has("classlabels_strings")) return {};
  const Ints labels = node.ints("classlabels_ints");
  const int64_t count = std::ssize(node.reals("intercepts"));
  const Expr scores = linear_scores(node, count);
  const Expr shown = transformed(node, scores);
  if (count > 1) {
    require(std::ssize(labels) == count, "needs a label for each of its {} scores", count);
    return {gathered(node.builder().ints(labels), ops::reduce_argmax({scores}, {{"axis", 1}, {"keep_dims", false}}), 0),
            shown};
  }
  // A single score says yes or no.
  const Expr is_yes = cast_to(squeezed(scores, {1}) > 0, DType::Int64);
  if (labels.size() != 2) return {is_yes, shown};
  return {gathered(node.builder().ints(labels), is_yes, 0), concatenated({1 - shown, shown}, 1)};
}

}  // namespace

void add_classical_importers(ImporterTable& table) {
  table.add("ai.onnx.ml.ArrayFeatureExtractor", array_feature_extractor);
  table.add("ai.onnx.ml.Binarizer", binarizer);
  table.add("ai.onnx.ml.FeatureVectorizer", feature_vectorizer);
  table.add("ai.onnx.ml.Imputer", imputer);
  table.add("ai.onnx.ml.LabelEncoder", label_encoder);
  table.add("ai.onnx.ml.LinearClassifier", linear_classifier);
  table.add("ai.onnx.ml.LinearRegressor",
            [](Node& node) { return transformed(node, linear_scores(node, node.integer("targets", 1))); });
  table.add("ai.onnx.ml.Normalizer", normalizer);
  table.add("ai.onnx.ml.OneHotEncoder", one_hot_encoder);
  table.add("ai.onnx.ml.Scaler", scaler);
}

}  // namespace graphmill::from_onnx
