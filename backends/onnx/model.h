#pragma once

#include "backends/onnx/target.h"
#include "ir/program.h"
#include "support/file.h"

namespace graphmill::to_onnx {

/// An entry of the metadata, if it is an integer.
std::optional<int64_t> noted_number(const Program& program, const std::string& key);

/// Large weights stream to their places: in `output` itself or, if asked for or past 2 GB, in `<output>.data`.
void write_model(const Program& program, const Target& target, const Path& output, bool wants_external_data);

}  // namespace graphmill::to_onnx
