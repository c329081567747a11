#include "frontends/coreml/description.h"

#include "formats/coreml/assumptions.h"
#include "formats/coreml/package.h"
#include "formats/coreml/port_notes.h"
#include "frontends/coreml/neuralnetwork/message.h"
#include "proto/model.pb.h"
#include "support/text.h"

namespace graphmill::from_coreml {
namespace {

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

/// The same, with the default size, unless that is the smallest.
Symbol symbol_of(const spec::FeatureType& feature, int axis) {
  Symbol symbol = limits_of(feature, axis);
  const spec::ImageFeatureType& image = feature.imagetype();
  const auto& shape = feature.multiarraytype().shape();
  const int64_t usual = axis < shape.size() ? shape[axis] : axis == 2 ? image.height() : axis == 3 ? image.width() : 0;
  const bool is_listed = symbol.sizes.empty() || contains(symbol.sizes, usual);
  if (usual > symbol.min && usual <= symbol.max && is_listed) symbol.usual = usual;
  return symbol;
}

}  // namespace

int64_t specification_version(const Path& model) {
  return Message::open(is_directory(model) ? coreml::model_file_in(model) : model).integer("specificationVersion");
}

Metadata read_metadata(const spec::ModelDescription& description) {
  const spec::Metadata& message = description.metadata();
  Metadata metadata{{"author", message.author()},
                    {"license", message.license()},
                    {"description", message.shortdescription()},
                    {"version", message.versionstring()}};
  std::erase_if(metadata, [](const auto& entry) { return entry.second.empty(); });
  metadata.insert(message.userdefined().begin(), message.userdefined().end());
  coreml::forget_assumptions(metadata);
  for (const spec::FunctionDescription& function : described_functions(description)) {
    for (const auto* features : {&function.input(), &function.state(), &function.output()}) {
      for (const spec::FeatureDescription& feature : *features) {
        if (!feature.shortdescription().empty() && !feature.type().has_doubletype())
          metadata[coreml::note_key(coreml::Note::Description, feature.name())] = feature.shortdescription();
      }
    }
    for (const spec::FeatureDescription& output : function.output()) {
      if (output.type().has_imagetype())
        metadata[coreml::note_key(coreml::Note::ImageOutput, output.name())] = colours_of(output.type().imagetype());
    }
  }
  return metadata;
}

std::string colours_of(const spec::ImageFeatureType& image) {
  using Message = spec::ImageFeatureType;
  return image.colorspace() == Message::RGB ? "RGB" : image.colorspace() == Message::BGR ? "BGR" : "grey";
}

std::vector<spec::FunctionDescription> described_functions(const spec::ModelDescription& description) {
  const std::string& first = description.defaultfunctionname();
  std::vector<spec::FunctionDescription> functions(description.functions().begin(), description.functions().end());
  if (functions.empty()) {
    functions.emplace_back().set_name(first.empty() ? main_function : first);
    *functions[0].mutable_input() = description.input();
    *functions[0].mutable_state() = description.state();
    *functions[0].mutable_output() = description.output();
  }
  std::ranges::stable_partition(functions, [&](const auto& function) { return function.name() == first; });
  require(first.empty() || functions[0].name() == first, "it has no function {}", quote(first));
  return functions;
}

Type InputDescriptions::type_of(const std::string& input, const Type& declared) {
  const auto found = std::ranges::find(function_->input(), input, &spec::FeatureDescription::name);
  const spec::FeatureType& feature =
      found == function_->input().end() ? spec::FeatureType::default_instance() : found->type();
  int axis = -1;
  return declared.map_dims([&](const Dim& size) {
    ++axis;
    return size.is_constant() ? size : named(symbol_of(feature, axis), fmt::format("{}_dim{}", input, axis));
  });
}

/// Lists of shapes pair up by position, so axes with the same list have the same size.
Dim InputDescriptions::named(Symbol symbol, std::string name) {
  if (symbol.min == symbol.max) return symbol.min;
  symbol.name = std::move(name);
  if (symbol.sizes.empty()) return Dim(symbol);
  const Ints list = std::exchange(symbol.sizes, {});
  for (const int64_t size : list) {
    if (!contains(symbol.sizes, size)) symbol.sizes.push_back(size);
  }
  return by_list_.try_emplace(list, symbol).first->second;
}

std::vector<std::map<std::string, int64_t>> InputDescriptions::listed_sizes() const {
  std::vector<std::map<std::string, int64_t>> combinations(by_list_.empty() ? 0 : by_list_.begin()->first.size());
  for (const auto& [list, size] : by_list_) {
    if (list.size() != combinations.size()) return {};
    for (std::size_t i = 0; i < list.size(); ++i) combinations[i][size.symbol()->name] = list[i];
  }
  return combinations;
}

void InputDescriptions::mark_images(Ports& ports) const {
  std::map<std::string, Image> recorded = std::exchange(ports.images, {});
  for (const spec::FeatureDescription& input : function_->input()) {
    if (!input.type().has_imagetype()) continue;
    Image& image = ports.images[input.name()] = recorded[input.name()];
    image.colours = colours_of(input.type().imagetype());
  }
}

}  // namespace graphmill::from_coreml
