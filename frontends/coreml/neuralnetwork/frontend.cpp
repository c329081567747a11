#include "convert/frontend.h"

#include "formats/coreml/package.h"
#include "formats/json/port_metadata.h"
#include "frontends/coreml/description.h"
#include "frontends/coreml/neuralnetwork/network.h"
#include "import/foreign_files.h"
#include "ops/algebra.h"
#include "proto/model.pb.h"
#include "support/brief_log.h"
#include "support/text.h"
#include "support/unique_names.h"

namespace graphmill {
namespace from_coreml {
namespace {

using Array = spec::ArrayFeatureType;

spec::ModelDescription description_of(const Message& model) {
  spec::ModelDescription description;
  require(description.ParseFromString(model.text("description")), "its description is damaged; copy the model again");
  return description;
}

/// With unknowns for the sizes that are flexible. Doubles are computed as float32, and so we take them.
Type described_type(const spec::FeatureType& feature) {
  if (feature.has_imagetype()) {
    const spec::ImageFeatureType& image = feature.imagetype();
    const bool is_flexible = image.has_enumeratedsizes() || image.has_imagesizerange();
    require(is_flexible || (std::min(image.height(), image.width()) >= 0 &&
                            std::max(image.height(), image.width()) <= largest_dim),
            "an image cannot be {} x {}", image.width(), image.height());
    return {DType::Float32, joined({1, colours_of(image) == "grey" ? 1 : 3},
                                   is_flexible ? unknown_shape(2) : Shape{image.height(), image.width()})};
  }
  if (feature.has_doubletype()) return {DType::Float32, Shape{1}};
  if (!feature.has_multiarraytype()) return {};
  const Array& array = feature.multiarraytype();
  const DType dtype = array.datatype() == Array::INT32 ? DType::Int32 : DType::Float32;
  if (array.has_shaperange()) return {dtype, unknown_shape(array.shaperange().sizeranges_size())};
  for (const Array::Shape& first : array.enumeratedshapes().shapes()) return {dtype, unknown_shape(first.shape_size())};
  for (const int64_t size : array.shape()) require(size >= 0 && size <= largest_dim, "{} is not a size", size);
  return array.shape().empty() ? Type::unranked(dtype) : Type(dtype, Shape(array.shape().begin(), array.shape().end()));
}

Expr preprocessed(const Expr& pixels, const Message& step, const std::string& colours) {
  Builder& builder = pixels.builder();
  if (step.has("meanImage")) {
    const Constant mean = step["meanImage"].elements("meanImage");
    require(product(pixels.shape()) == mean.size(), "its mean has {}, and the image is {}",
            counted(mean.size(), "value"), pixels.type());
    return pixels - builder.constant(mean.reshaped(fixed(pixels.shape())));
  }
  const Message scaler = step["scaler"];
  const Texts fields = colours == "grey"  ? Texts{"grayBias"}
                       : colours == "RGB" ? Texts{"redBias", "greenBias", "blueBias"}
                                          : Texts{"blueBias", "greenBias", "redBias"};
  const Reals biases = map(fields, [&](const std::string& field) { return scaler.real(field); });
  const Expr scaled = scaler.real("channelScale") == 1 ? pixels : pixels * scaler.real("channelScale");
  if (biases == Reals(biases.size(), 0)) return scaled;
  return scaled + Tensor::of({1, std::ssize(biases), 1, 1}, biases).cast(DType::Float32);
}

/// The way back from a blob to what the description calls for.
Expr as_feature(const Expr& blob, const spec::FeatureType& feature, bool is_rank5) {
  const Type type = described_type(feature);
  require(type.is_tensor(), "it is neither an array, an image nor a number");
  const Expr x = cast_to(blob, type.dtype());
  if (feature.has_doubletype()) return reshaped(x, {1});
  if (feature.has_imagetype()) return reshaped(x, joined({1}, sublist(x.shape(), -3)));
  if (!is_rank5 || x.rank() != 4) return x;
  if (x.dim(0) != 1 || !type.has_rank() || (type.rank() != 1 && type.rank() != 3)) return unsqueezed(x, {0});
  return squeezed(x, type.rank() == 1 && x.dim(2) == 1 && x.dim(3) == 1 ? Ints{0, 2, 3} : Ints{0});
}

/// Reads a model, and the models of a pipeline. Each takes its inputs from the features so far, and adds its outputs.
class ModelReader {
 public:
  ModelReader(Program& program, const Log& log) : builder_(program), log_(&log) {}

  void define(const std::string& name, Value& value) { features_[name] = &value; }

  void read(const Message& model, const spec::ModelDescription& description) {
    const std::string_view kind = model.which(coreml::first_kind).name;
    if (model.flag("isUpdatable"))
      log_->warn("the model can be trained on a device; only its predictions are converted");
    if (kind.starts_with("neuralNetwork"))
      return read_network(model[kind], description, kind == "neuralNetworkClassifier");
    if (kind == "identity") return;
    if (!kind.starts_with("pipeline")) return read_opaque(kind, description);
    const Message pipeline = kind == "pipeline" ? model[kind] : model[kind]["pipeline"];
    for (int64_t number = 1; const Message& part : pipeline.all("models"))
      at(fmt::format("model {} of the pipeline", number++), [&] { read(part, description_of(part)); });
  }

  /// A classifier gives the tensor of its scores, in place of its label and its dictionary.
  void set_outputs(const spec::ModelDescription& description) {
    Program& program = builder_.program();
    std::vector<Program::Output> outputs;
    for (const spec::FeatureDescription& output : description.output()) {
      const std::string& name = output.name();
      const bool is_predicted =
          classifier_ && (name == classifier_->label_name || name == classifier_->dictionary_name);
      if (is_predicted && program.ports.classifiers.empty()) {
        outputs.push_back({name_of_scores(description), scores_});
        program.ports.classifiers[outputs.back().name] = *classifier_;
      }
      if (!is_predicted) outputs.push_back({name, at("outputs", [&] { return feature(name).get(); })});
    }
    require(!outputs.empty(), "it has no outputs");
    program.set_outputs(outputs);
  }

 private:
  Expr feature(const std::string& name) {
    require(features_.contains(name), "nothing gives the tensor {}", quote(name));
    return builder_.use(features_.at(name));
  }

  /// The label and the dictionary keep their names, so no value may have those.
  std::string name_of_scores(const spec::ModelDescription& description) {
    UniqueNames names;
    for (const auto& ports : {description.input(), description.output()}) {
      for (const spec::FeatureDescription& port : ports) names.claim(port.name());
    }
    builder_.program().body().walk([&](const Op& op) {
      for (Value* result : op.results()) {
        if (result->name == classifier_->label_name || result->name == classifier_->dictionary_name)
          result->name.clear();
      }
    });
    return names.claim(names.is_taken(scores_blob_) ? "scores" : scores_blob_);
  }

  void read_opaque(std::string_view kind, const spec::ModelDescription& description) {
    const Exprs inputs = map(description.input(), [&](const auto& input) { return feature(input.name()); });
    const Types types = map(description.output(), [](const auto& output) { return described_type(output.type()); });
    builder_.set_origin({std::string(kind), std::string(kind)});
    for (int i = 0; const Expr& result : builder_.opaque(fmt::format("mlmodel.{}", kind), Operands(inputs), {}, types))
      define(result->name = description.output(i++).name(), *result);
  }

  Expr as_blob(const spec::FeatureDescription& input, const Message& network, bool is_rank5) {
    Expr x = feature(input.name());
    builder_.set_origin({input.name(), "input"});
    if (!input.type().has_imagetype()) {
      if (!is_rank5 || x.rank() == 5) return x;
      require(x.rank() == 1 || x.rank() == 3, "under the rank-5 mapping it must be [C] or [C, H, W], not {}", x.type());
      return unsqueezed(x, x.rank() == 1 ? Ints{0, 2, 3} : Ints{0});
    }
    for (const Message& step : network.all("preprocessing")) {
      const std::string name = step.text("featureName");
      if (name.empty() || name == input.name()) x = preprocessed(x, step, colours_of(input.type().imagetype()));
    }
    return is_rank5 || network.word("imageInputShapeMapping") == "RANK4_IMAGE_MAPPING" ? x : unsqueezed(x, {0});
  }

  void read_network(const Message& network, const spec::ModelDescription& description, bool classifies) {
    const std::string scores = network.text("labelProbabilityLayerName");
    NetworkReader reader(builder_, network,
                         joined({scores}, map(description.output(), [](const auto& output) { return output.name(); })));
    const bool is_rank5 = reader.has_rank5_blobs();
    for (const spec::FeatureDescription& input : description.input())
      at("input " + quote(input.name()), [&] { reader.define(input.name(), as_blob(input, network, is_rank5)); });
    reader.read_layers();

    if (classifies) {
      scores_blob_ = scores.empty() ? reader.last_blob() : scores;
      at("the classifier", [&] { read_classifier(network, description, reader[scores_blob_], is_rank5); });
    }
    for (const spec::FeatureDescription& output : description.output()) {
      const std::string& name = output.name();
      if (classifies && (name == classifier_->label_name || name == classifier_->dictionary_name)) continue;
      const bool has_scores = classifies && name == description.predictedprobabilitiesname();
      at("output " + quote(name),
         [&] { define(name, *as_feature(reader[has_scores ? scores_blob_ : name], output.type(), is_rank5)); });
    }
  }

  void read_classifier(const Message& network, const spec::ModelDescription& description, const Expr& scores,
                       bool is_rank5) {
    Classifier classifier{.label_name = description.predictedfeaturename(),
                          .classes = network["stringClassLabels"].texts("vector"),
                          .has_numeric_classes = network.has("int64ClassLabels")};
    for (const int64_t label : network["int64ClassLabels"].ints("vector"))
      classifier.classes.push_back(std::to_string(label));
    for (const spec::FeatureDescription& output : description.output()) {
      if (output.name() == description.predictedprobabilitiesname() && output.type().has_dictionarytype())
        classifier.dictionary_name = output.name();
    }
    const Dim count = std::ssize(classifier.classes);
    require(count != 0 && !surely_differ(product(scores.shape()), count), "it has {} for the scores {}",
            counted(classifier.classes.size(), "label"), scores.type());
    scores_ = cast_to(is_rank5 || !scores.type().is_fixed() ? reshaped(scores, {count}) : scores, DType::Float32).get();
    classifier_ = classifier;
  }

  Builder builder_;
  const Log* log_;
  std::map<std::string, Value*> features_;
  std::optional<Classifier> classifier_;
  Value* scores_ = nullptr;
  std::string scores_blob_;
};

Model load(const Path& path, InputShapes& shapes, const ImportContext& context) {
  const bool is_package = is_directory(path) && exists(path / "Manifest.json");
  if (!is_package) refuse_foreign_file(path, "a Core ML model");
  const Message model = Message::open(is_package ? coreml::model_file_in(path) : path);
  const std::string_view kind = at("the model", [&] { return model.which(coreml::first_kind).name; });
  require(kind != "mlProgram", "it is an ML program, not a neural network; give its .mlpackage, without --from");
  require(kind.starts_with("neuralNetwork") || kind.starts_with("pipeline"),
          "it is a {}, and graphmill reads only neural networks, pipelines of them and ML programs", kind);

  const spec::ModelDescription description = description_of(model);
  const spec::FunctionDescription function = described_functions(description).at(0);
  InputDescriptions inputs(function);
  Program program;
  program.metadata = read_metadata(description);
  ModelReader reader(program, context.log);
  Texts warnings;
  for (const spec::FeatureDescription& input : function.input()) {
    at("input " + quote(input.name()), [&] {
      Type type = described_type(input.type());
      require(type.is_tensor() && type.has_rank(), "it is neither an image nor an array with a shape");
      // Every array becomes a blob of floats, so the user may say what it held before.
      if (input.type().has_multiarraytype())
        type = type.with_dtype(shapes.dtype_of(input.name()).value_or(type.dtype()));
      reader.define(input.name(), shapes.add_input(program, input.name(), inputs.type_of(input.name(), type)));
    });
    if (input.type().isoptional())
      warnings.push_back(
          fmt::format("the input {} is optional, and now has to be given; Core ML took it to be zeros, or the default "
                      "that the model names",
                      quote(input.name())));
  }
  const auto holds_doubles = [](const auto& port) { return port.type().multiarraytype().datatype() == Array::DOUBLE; };
  if (std::ranges::any_of(description.input(), holds_doubles) ||
      std::ranges::any_of(description.output(), holds_doubles))
    context.log.info("the model's arrays of doubles become float32, in which Core ML computes them");
  log_briefly(warnings, context.log, Log::Level::Warning);
  take_ports_from_metadata(program);  // for how images are normalised
  inputs.mark_images(program.ports);
  program.listed_sizes = inputs.listed_sizes();
  reader.read(model, description);
  reader.set_outputs(description);
  return program;
}

bool starts_with_program(const Message& model) {
  const std::vector<Message> stages = model["pipeline"].all("models");
  return (stages.empty() ? model : stages[0]).which(coreml::first_kind).name == "mlProgram";
}

/// A package may hold a neural network too.
bool recognises(const Path& path, std::string_view /*head*/) {
  if (!is_directory(path)) return lower_case(path.extension().string()) == ".mlmodel";
  try {
    return exists(path / "Manifest.json") && !starts_with_program(Message::open(coreml::model_file_in(path)));
  } catch (const Error&) {  // the reader of packages says what is wrong with it
    return false;
  }
}

}  // namespace
}  // namespace from_coreml

Frontend neuralnetwork_frontend() {
  return {.name = "neuralnetwork",
          .description = "A Core ML model (.mlmodel) that holds a neural network, or a pipeline of them",
          .recognises = from_coreml::recognises,
          .load = from_coreml::load,
          .specification_version = from_coreml::specification_version};
}

}  // namespace graphmill
