#pragma once

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>
#include <google/protobuf/message_lite.h>

#include <string>

#include "support/error.h"

namespace graphmill::to_coreml {

/// Maps are written in the order of their keys, so that the same model gives the same bytes.
inline std::string deterministic_bytes(const google::protobuf::MessageLite& message) {
  std::string bytes;
  google::protobuf::io::StringOutputStream sink(&bytes);
  google::protobuf::io::CodedOutputStream stream(&sink);
  stream.SetSerializationDeterministic(true);
  require(message.SerializeToCodedStream(&stream), "a message of the model is too large for protobuf");
  stream.Trim();
  return bytes;
}

}  // namespace graphmill::to_coreml
