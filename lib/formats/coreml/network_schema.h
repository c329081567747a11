#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

// The schema of Core ML's NeuralNetwork format. It is a table and not generated code: there are some 200 kinds of
// message, and their weights must not pass through memory.
namespace graphmill::coreml {

struct MessageType;

struct FieldType {
  enum class Kind : std::uint8_t { Integer, Float, Double, Bytes, Message };

  std::string_view name;
  std::uint64_t number;
  Kind kind = Kind::Integer;
  const MessageType* message = nullptr;
  std::vector<std::string_view> choices;  // of an enum, in the order of their numbers
};

struct MessageType {
  /// The name must be that of a field.
  const FieldType& operator[](std::string_view field) const;
  const FieldType* find(std::string_view field) const;
  const FieldType* find(std::uint64_t number) const;

  std::string_view name;
  std::vector<FieldType> fields;
};

/// "Model", "Network", "Layer" and so on. Each kind of layer is a field of "Layer".
const MessageType& message_type(std::string_view name);

// The least numbers of any kind of layer or model, and of the layers that came with each system.
inline constexpr std::uint64_t first_kind = 100;
inline constexpr std::uint64_t first_layer_of_ios13 = 600;
inline constexpr std::uint64_t first_layer_of_ios14 = 1450;

}  // namespace graphmill::coreml
