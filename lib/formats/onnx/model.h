#pragma once

#include <cstdint>
#include <string>
#include <string_view>

// What the reader and the writer of ONNX models agree on.
namespace graphmill {

/// The newest that the ONNX library defines, and so the newest that can be written.
inline constexpr std::int64_t newest_onnx_opset = 27;
/// Up to here, what has changed since is known to the importers, or listed in schemas.cpp.
inline constexpr std::int64_t newest_readable_onnx_opset = 29;

/// A node of this domain is the op of its name, with the same operands and attributes.
inline constexpr std::string_view own_onnx_domain = "ai.graphmill";

/// The key of `Program::metadata` that holds the source's version of a domain.
inline std::string onnx_opset_key(const std::string& domain = "") {
  return domain.empty() ? "onnx.opset" : "onnx.opset." + domain;
}

}  // namespace graphmill
