#include "frontends/onnx/wire.h"

#include <array>

#include "formats/binary/wire_format.h"
#include "support/error.h"

namespace graphmill::from_onnx {
namespace {

enum class Message : std::uint8_t { Model, Function, Graph, Node, Attribute, Tensor, Elements };

struct Step {
  Message from;
  std::uint64_t field;
  Message to;
};

/// The ways from a model down to the elements of its tensors.
constexpr auto steps = std::to_array<Step>({
    {Message::Model, 7, Message::Graph},
    {Message::Model, 25, Message::Function},
    {Message::Function, 7, Message::Node},
    {Message::Graph, 1, Message::Node},
    {Message::Graph, 5, Message::Tensor},
    {Message::Node, 5, Message::Attribute},
    {Message::Attribute, 5, Message::Tensor},
    {Message::Attribute, 6, Message::Graph},
    {Message::Tensor, 9, Message::Elements},
    {Message::Tensor, 4, Message::Elements},  // packed `float_data` has the bytes of `raw_data`
});

/// A smaller field costs less to copy than to come back for.
constexpr std::uint64_t least_worth_entering = 4096;

std::string external_data_entry(std::string_view key, std::uint64_t value) {
  return wire::field(13, wire::field(1, key) + wire::field(2, std::to_string(value)));
}

class Scanner {
 public:
  explicit Scanner(const InputFile& file) : file_(&file) {}

  std::string copy(Message message, std::uint64_t begin, std::uint64_t end, int depth) {
    require(depth < deepest_message, "branches and loops are nested too deep");
    if (message == Message::Elements) {
      return external_data_entry(left_in_place, begin) + external_data_entry("length", end - begin);
    }
    std::string bytes;
    std::uint64_t copied = begin;
    for (std::uint64_t position = begin; position < end;) {
      const std::uint64_t start = position;
      const std::uint64_t key = varint(position, end);
      const std::uint64_t length = payload_length(key, position, end);
      const std::uint64_t payload = std::exchange(position, position + length);
      if (length < least_worth_entering) continue;
      const auto* step = std::ranges::find_if(steps, [&](Step s) { return s.from == message && s.field == key >> 3; });
      if (step == steps.end()) continue;
      bytes += text(std::exchange(copied, position), start);
      const std::string inner = copy(step->to, payload, position, depth + 1);
      bytes += step->to == Message::Elements ? inner : wire::field(step->field, inner);
    }
    return bytes + text(copied, end);
  }

 private:
  static constexpr std::uint64_t window_size = 1 << 13;

  bool has(std::uint64_t begin, std::uint64_t end) const {
    return begin >= window_start_ && end <= window_start_ + window_.size();
  }

  std::string text(std::uint64_t begin, std::uint64_t end) const {
    require(end - begin <= INT32_MAX, "the model has more than 2 GB besides its weights");
    return has(begin, end) ? window_.substr(begin - window_start_, end - begin) : file_->text(begin, end - begin);
  }

  void expect(bool is_sound, std::uint64_t position) const {
    require(is_sound, "this is not an ONNX model, or it is damaged or cut short (at byte {} of {}); copy it again",
            position, file_->size());
  }

  std::uint64_t varint(std::uint64_t& position, std::uint64_t end) {
    std::uint64_t value = 0;
    for (int shift = 0;; shift += 7) {
      if (!has(position, position + 1)) window_ = file_->text(window_start_ = position, window_size);
      expect(shift < 64 && position < end && !window_.empty(), position);
      const auto byte = static_cast<unsigned char>(window_[position++ - window_start_]);
      value |= std::uint64_t{byte & 0x7FU} << shift;
      if (byte < 0x80) return value;
    }
  }

  /// Moves past a field's length or integer, and gives the number of its bytes that remain.
  std::uint64_t payload_length(std::uint64_t key, std::uint64_t& position, std::uint64_t end) {
    std::uint64_t length = 0;
    switch (static_cast<wire::Kind>(key & 7)) {
      case wire::Kind::Varint: varint(position, end); break;
      case wire::Kind::Fixed64: length = 8; break;
      case wire::Kind::Bytes: length = varint(position, end); break;
      case wire::Kind::Fixed32: length = 4; break;
      default: expect(false, position);
    }
    expect(key >> 3 != 0 && length <= end - position, position);
    return length;
  }

  const InputFile* file_;
  std::string window_;
  std::uint64_t window_start_ = 0;
};

}  // namespace

std::string without_weights(const InputFile& file) { return Scanner(file).copy(Message::Model, 0, file.size(), 0); }

}  // namespace graphmill::from_onnx
