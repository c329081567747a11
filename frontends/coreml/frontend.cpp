#include "convert/frontend.h"

#include "formats/coreml/package.h"
#include "frontends/coreml/blocks.h"
#include "proto/model.pb.h"
#include "support/text.h"

namespace graphmill {
namespace from_coreml {
namespace {

using coreml::Target;

std::string ending_of(const Path& model) {
  return lower_case((model.has_filename() ? model : model.parent_path()).extension().string());
}

bool recognises(const Path& model, std::string_view /*head*/) {
  return ending_of(model).starts_with(".mlmodel") || ending_of(model) == ".mlpackage" ||
         (is_directory(model) && exists(model / "Manifest.json"));
}

Target target_of(const mil::Function& function) {
  for (const Target target : {Target::IOS15, Target::IOS16, Target::IOS17, Target::IOS18, Target::IOS26}) {
    if (coreml::opset_name(target) == function.opset()) return target;
  }
  fail("the opset {} is unknown; the newest that graphmill reads is that of {}", quote(function.opset()),
       Target::IOS26);
}

const mil::Function& main_function(const spec::Model& model, const Log& log) {
  require(model.has_mlprogram(), "it holds no ML program; neural networks and pipelines cannot be read");
  const auto& functions = model.mlprogram().functions();
  const std::string& named = model.description().defaultfunctionname();
  const std::string name = named.empty() ? "main" : named;
  require(functions.contains(name), "it has no function {}", quote(name));
  if (functions.size() > 1) log.warn("of the package's {} functions, only {} is read", functions.size(), quote(name));
  return functions.at(name);
}

Symbol limits_of(const spec::SizeRange& range) {
  const int64_t max = range.upperbound() < 0 ? largest_dim : std::min<int64_t>(range.upperbound(), largest_dim);
  require(range.lowerbound() <= static_cast<std::uint64_t>(max), "the range {}..{} is empty", range.lowerbound(), max);
  return {.min = static_cast<int64_t>(range.lowerbound()), .max = max};
}

/// What the description allows along one axis of an input. A list of sizes has one entry for each allowed shape.
Symbol limits_of(const spec::FeatureType& feature, int axis) {
  Symbol symbol;
  const spec::ArrayFeatureType& array = feature.multiarraytype();
  const spec::ImageFeatureType& image = feature.imagetype();
  if (axis < array.shaperange().sizeranges_size()) return limits_of(array.shaperange().sizeranges(axis));
  if (image.has_imagesizerange() && axis >= 2)
    return limits_of(axis == 2 ? image.imagesizerange().heightrange() : image.imagesizerange().widthrange());
  if (feature.has_imagetype() && axis < 2) return {.min = 1, .max = axis == 0 ? 1 : 3};
  for (const auto& shape : array.enumeratedshapes().shapes()) {
    require(axis < shape.shape_size(), "an enumerated shape has too few sizes");
    symbol.sizes.push_back(shape.shape(axis));
  }
  for (const auto& size : image.enumeratedsizes().sizes())
    symbol.sizes.push_back(static_cast<int64_t>(axis == 2 ? size.height() : size.width()));
  if (symbol.sizes.empty()) return symbol;
  const auto [min, max] = std::ranges::minmax(symbol.sizes);
  require(min >= 0 && max <= largest_dim, "{} are not sizes", symbol.sizes);
  return {.min = min, .max = max, .sizes = symbol.sizes};
}

/// Gives the flexible sizes of inputs their symbols.
class FlexibleSizes {
 public:
  Type described(const Type& declared, const std::string& input, const spec::FeatureType& feature) {
    int axis = -1;
    return declared.map_dims([&](const Dim& size) {
      ++axis;
      return size.is_constant() ? size : named(limits_of(feature, axis), fmt::format("{}_dim{}", input, axis));
    });
  }

 private:
  /// Lists of shapes pair up by position, so axes with the same list have the same size.
  Dim named(Symbol symbol, std::string name) {
    if (symbol.min == symbol.max) return symbol.min;
    symbol.name = std::move(name);
    if (symbol.sizes.empty()) return Dim(symbol);
    const Ints list = std::exchange(symbol.sizes, {});
    for (const int64_t size : list) {
      if (!contains(symbol.sizes, size)) symbol.sizes.push_back(size);
    }
    return by_list_.try_emplace(list, symbol).first->second;
  }

  std::map<Ints, Dim> by_list_;
};

const spec::FeatureType& feature_of(const spec::ModelDescription& description, const std::string& input) {
  const auto found = std::ranges::find(description.input(), input, &spec::FeatureDescription::name);
  return found == description.input().end() ? spec::FeatureType::default_instance() : found->type();
}

void read_metadata(const spec::Metadata& metadata, Program& program) {
  program.metadata = {{"author", metadata.author()},
                      {"license", metadata.license()},
                      {"description", metadata.shortdescription()},
                      {"version", metadata.versionstring()}};
  std::erase_if(program.metadata, [](const auto& entry) { return entry.second.empty(); });
  program.metadata.insert(metadata.userdefined().begin(), metadata.userdefined().end());
}

void mark_image(Program& program, const std::string& input, spec::ImageFeatureType::ColorSpace space) {
  Image image = image_at(program, input).value_or(Image());
  image.colours = space == spec::ImageFeatureType::RGB ? "RGB" : space == spec::ImageFeatureType::BGR ? "BGR" : "grey";
  mark(program, input, image);
}

Program read_model(const spec::Model& model, const Path& folder, InputShapes& shapes, const Context& context) {
  const mil::Function& function = main_function(model, context.log);
  const Dialect dialect{target_of(function), context.flags.flag("verify")};
  require(function.block_specializations().contains(function.opset()), "it has no block for its opset");
  const mil::Block& block = function.block_specializations().at(function.opset());

  Program program;
  read_metadata(model.description().metadata(), program);
  BlockReader reader(program, Literals(folder), dialect);
  FlexibleSizes flexible;
  Texts states;
  for (const mil::NamedValueType& input : function.inputs()) {
    at("input " + quote(input.name()), [&] {
      const spec::FeatureType& feature = feature_of(model.description(), input.name());
      const Type declared = read_type(input.type());
      require(declared.is_tensor(), "it is not a tensor of numbers");
      const Type type = flexible.described(declared, input.name(), feature);
      reader.define(input.name(), &shapes.add_input(program, input.name(), type));
      if (feature.has_imagetype()) mark_image(program, input.name(), feature.imagetype().colorspace());
      if (input.type().has_statetype()) states.push_back(input.name());
    });
  }
  reader.read_ops(block);

  std::vector<Program::Output> outputs = reader.outputs(block);
  for (const std::string& state : states) {
    outputs.push_back({state + "_next", &reader.value(state)});
    context.log.info("the state {} becomes an input, and the output {}", quote(state), quote(outputs.back().name));
  }
  require(!outputs.empty(), "it has no outputs");
  program.set_outputs(outputs);
  return program;
}

Program load(const Path& package, InputShapes& shapes, const Context& context) {
  require(!ending_of(package).starts_with(".mlmodel"),
          "compiled models and .mlmodel files cannot be read; give the .mlpackage of an ML program");
  const Path file = coreml::model_file_in(package);
  spec::Model model;
  require(model.ParseFromString(read_file(file)), "{} is not a Core ML model, or is cut short",
          printable(file.filename().string()));
  return read_model(model, file.parent_path(), shapes, context);
}

}  // namespace
}  // namespace from_coreml

/// Follows Apple's definitions of the ops, and so is a check of our own writer.
Frontend program_frontend() {
  return {.name = "program",
          .description = "A Core ML package (.mlpackage) that holds an ML program",
          .recognises = from_coreml::recognises,
          .load = from_coreml::load};
}

}  // namespace graphmill
