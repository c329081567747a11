#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "support/file.h"

namespace onnx {
class ModelProto;
}

namespace graphmill::from_onnx {

enum class Serialisation : std::uint8_t { Binary, Json, ProtobufText, OnnxText };

/// The form of ONNX that a file with these first bytes is in, if it looks like any.
std::optional<Serialisation> serialisation_of(std::string_view head);

/// Takes any of the forms.
void parse_model(const InputFile& file, onnx::ModelProto& model);

}  // namespace graphmill::from_onnx
