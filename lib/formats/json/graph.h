#pragma once

#include <functional>

#include "formats/json/node.h"
#include "formats/json/writer.h"
#include "ir/op_def.h"

// How JSON files spell types and tensors. docs/reference/json-graphs.md describes it.
namespace graphmill {

/// Version 2 adds functions and typed ports.
inline constexpr int json_graph_version = 2;

/// A value with such a name, `%12`, has none in the program.
bool is_anonymous(std::string_view name);

/// A symbol's name, unless that would be read as a size.
std::string dim_name(const Symbol& symbol);

/// From the keys "dtype", "shape" and "list" of an object. A size that is neither a number nor null is a name.
Type read_type(const JsonNode& node, const std::function<Dim(const std::string&)>& named_dim);
void add_type(Json& object, const Type& type);

/// A value or nested lists of them, as `dtype` or else as what they look like: bool, int64 or fp32.
Tensor read_elements(const JsonNode& node, std::optional<DType> dtype);
/// {"dtype": ..., "shape": ..., "values": ...}
Tensor read_tensor(const JsonNode& node);
/// A value for a scalar, else one flat list.
Json elements_json(const Tensor& tensor);
Json tensor_json(const Tensor& tensor);

}  // namespace graphmill
