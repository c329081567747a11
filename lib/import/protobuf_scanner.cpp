#include "import/protobuf_scanner.h"

#include <algorithm>
#include <utility>

#include "formats/binary/wire_format.h"
#include "support/error.h"

namespace graphmill::wire {
namespace {

/// A smaller field costs less to copy than to come back for.
constexpr std::uint64_t least_worth_entering = 4096;

class Scanner {
 public:
  Scanner(const InputFile& file, const Schema& schema) : file_(&file), schema_(&schema) {}

  std::string copy(std::string_view message, std::uint64_t begin, std::uint64_t end, int depth) {
    require(depth < deepest_message, "branches and loops are nested too deep");
    std::string bytes;
    std::uint64_t copied = begin;
    for (std::uint64_t position = begin; position < end;) {
      const std::uint64_t start = position;
      const std::uint64_t key = read_varint(position, end);
      const std::uint64_t length = payload_length(key, position, end);
      const std::uint64_t payload = std::exchange(position, position + length);
      if (length < least_worth_entering) continue;
      const Field* known = find(message, key >> 3);
      if (!known) continue;
      bytes += text(std::exchange(copied, position), start);
      bytes += known->type.empty() ? schema_->reference(payload, length)
                                   : field(known->number, copy(known->type, payload, position, depth + 1));
    }
    return bytes + text(copied, end);
  }

 private:
  static constexpr std::uint64_t window_size = 1 << 13;

  const Field* find(std::string_view message, std::uint64_t number) const {
    const auto found = std::ranges::find_if(
        schema_->fields, [&](const Field& each) { return each.number == number && each.message == message; });
    return found == schema_->fields.end() ? nullptr : &*found;
  }

  bool has(std::uint64_t begin, std::uint64_t end) const {
    return begin >= window_start_ && end <= window_start_ + window_.size();
  }

  std::string text(std::uint64_t begin, std::uint64_t end) const {
    require(end - begin <= INT32_MAX, "the model has more than 2 GB besides its weights");
    return has(begin, end) ? window_.substr(begin - window_start_, end - begin) : file_->text(begin, end - begin);
  }

  void expect(bool is_sound, std::uint64_t position) const {
    require(is_sound, "this is not {}, or it is damaged or cut short (at byte {} of {}); copy it again",
            schema_->description, position, file_->size());
  }

  std::uint64_t read_varint(std::uint64_t& position, std::uint64_t end) {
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
    switch (static_cast<Kind>(key & 7)) {
      case Kind::Varint: read_varint(position, end); break;
      case Kind::Fixed64: length = 8; break;
      case Kind::Bytes: length = read_varint(position, end); break;
      case Kind::Fixed32: length = 4; break;
      default: expect(false, position);
    }
    expect(key >> 3 != 0 && length <= end - position, position);
    return length;
  }

  const InputFile* file_;
  const Schema* schema_;
  std::string window_;
  std::uint64_t window_start_ = 0;
};

}  // namespace

std::string without_weights(const InputFile& file, const Schema& schema) {
  return Scanner(file, schema).copy(schema.root, 0, file.size(), 0);
}

}  // namespace graphmill::wire
