#pragma once

#include <string>
#include <string_view>

namespace google::protobuf {
class Message;
}

// Protobuf's text form.
namespace graphmill::wire {

/// The ASCII of a text in any encoding that `decode_text` takes, without spaces and `#` comments.
std::string essence(std::string_view head);

/// Refuses a faulty text with its line. `description` is what it should be: "ONNX". With a `partial` schema, fields
/// that `message` lacks are skipped.
enum class Coverage : bool { Whole, Partial };
void parse_text(const std::string& text, google::protobuf::Message& message, std::string_view description,
                Coverage schema = Coverage::Whole);

}  // namespace graphmill::wire
