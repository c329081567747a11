#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "formats/binary/wire_format.h"
#include "support/file.h"

namespace graphmill::wire {

/// One occurrence of a field.
struct Record {
  std::uint64_t number;
  Kind kind;
  std::uint64_t offset;  // of its value in the file
  std::uint64_t length;
};

/// Reads the framing of a protobuf file through a small window, and refuses what is broken. Each read moves `position`
/// on, and must stay before `end`.
class Reader {
 public:
  /// `description` is for errors: "an ONNX model".
  Reader(const InputFile& file, std::string_view description) : file_(&file), description_(description) {}

  Record record(std::uint64_t& position, std::uint64_t end);
  std::uint64_t varint(std::uint64_t& position, std::uint64_t end);
  std::string text(std::uint64_t begin, std::uint64_t end) const;
  void expect(bool is_sound, std::uint64_t position) const;

 private:
  bool has(std::uint64_t begin, std::uint64_t end) const {
    return begin >= window_start_ && end <= window_start_ + window_.size();
  }

  const InputFile* file_;
  std::string_view description_;
  std::string window_;
  std::uint64_t window_start_ = 0;
};

}  // namespace graphmill::wire
