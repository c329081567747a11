#pragma once

#include <map>
#include <string>

#include "ir/program.h"
#include "support/file.h"

namespace graphmill::spec {
class FeatureType;
class FunctionDescription;
class ImageFeatureType;
class ModelDescription;
}  // namespace graphmill::spec

// Reads what a model's description tells apps, which is the same in either of Core ML's formats.
namespace graphmill::from_coreml {

int64_t specification_version(const Path& model);

Metadata read_metadata(const spec::ModelDescription& description);

/// RGB, BGR or grey.
std::string colours_of(const spec::ImageFeatureType& image);

/// The default one first. A model that lists none has one, `main`.
std::vector<spec::FunctionDescription> described_functions(const spec::ModelDescription& description);

/// The inputs of one function.
class InputDescriptions {
 public:
  explicit InputDescriptions(const spec::FunctionDescription& function) : function_(&function) {}

  /// `declared`, with a symbol for each flexible size.
  Type type_of(const std::string& input, const Type& declared);
  /// The sizes of those symbols in each of the shapes that it lists.
  std::vector<std::map<std::string, int64_t>> listed_sizes() const;
  /// Leaves as images just the inputs that are described as such, in the colours that it gives.
  void mark_images(Ports& ports) const;

 private:
  Dim named(Symbol symbol, std::string name);

  const spec::FunctionDescription* function_;
  std::map<Ints, Dim> by_list_;
};

}  // namespace graphmill::from_coreml
