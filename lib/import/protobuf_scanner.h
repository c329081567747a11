#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>

#include "support/file.h"

// Reads a protobuf file without its weights, so that they stay on disk and the file may exceed protobuf's 2 GB.
namespace graphmill::wire {

/// How deep messages may lie in one another.
inline constexpr int deepest_message = 256;

/// A field on the way from a file's message to its weights.
struct Field {
  std::string_view message;
  std::uint64_t number;
  std::string_view type;  // of the message in it; empty if it holds the elements of a tensor
};

/// As much of a schema as it takes to find the weights.
struct Schema {
  std::string_view description;  // for errors: "an ONNX model"
  std::string_view root;
  std::span<const Field> fields;
  /// The encoded fields that take the place of one with elements, to say where in the file those lie.
  std::function<std::string(std::uint64_t offset, std::uint64_t length)> reference;
};

/// The bytes of the file's message, with a reference in place of each large field of elements. Refuses broken framing.
std::string without_weights(const InputFile& file, const Schema& schema);

}  // namespace graphmill::wire
