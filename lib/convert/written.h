#pragma once

#include <string>
#include <tuple>
#include <vector>

#include "ir/model.h"

// A model as those who call it see it.
namespace graphmill {

/// An input or an output.
struct Port {
  enum class Kind : std::uint8_t { Array, Image, Label, Classes, State, Threshold };

  /// "fp32[1, 10]", or "RGB image, 640 x 480"
  std::string type_text() const { return description.empty() ? format_as(type) : description; }
  /// For `auto& [name, type] = port`, as released.
  template <std::size_t position>
  const auto& get() const {
    return std::get<position>(std::tie(name, type));
  }

  std::string name;
  Type type;  // of the tensor behind it, if there is one
  Kind kind = Kind::Array;
  std::string description;  // where it is no array
  std::string summary;      // what it holds, in the words of whoever made the model
};

Port image_port(std::string name, const Type& type, const Image& image);
/// The best class, and the dictionary of scores.
std::vector<Port> classifier_ports(const Type& scores, const Classifier& classifier);

/// Those of the overlap and of the confidence, which an app may give the suppression that a detector ends in.
std::vector<Port> threshold_ports(const Op& suppression);
/// Gives each port the summary that the metadata has for it.
std::vector<Port> with_summaries(std::vector<Port> ports, const Metadata& metadata);

struct FunctionPorts {
  std::string name;
  std::vector<Port> inputs;  // with the states
  std::vector<Port> outputs;
  std::vector<State> states;
  std::vector<Symbol> dims;
  std::vector<std::map<std::string, int64_t>> listed_sizes;  // if only these combinations of them are allowed
};

std::vector<Port> input_ports(const Program& program);
std::vector<Port> output_ports(const Program& program);
FunctionPorts ports_of(const Program& function);

/// The bytes that a model's constants take in a file, where its functions share those that are equal.
std::uint64_t weight_bytes(ModelView model);

/// What the files of an output hold.
struct Written {
  std::vector<FunctionPorts> functions;
  std::uint64_t weight_bytes;
};

}  // namespace graphmill

template <>
struct std::tuple_size<graphmill::Port> : std::integral_constant<std::size_t, 2> {};

template <std::size_t position>
struct std::tuple_element<position, graphmill::Port>
    : std::tuple_element<position, std::tuple<const std::string, const graphmill::Type>> {};
