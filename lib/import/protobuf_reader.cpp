#include "import/protobuf_reader.h"

#include "support/error.h"

namespace graphmill::wire {

Record Reader::record(std::uint64_t& position, std::uint64_t end) {
  const std::uint64_t key = varint(position, end);
  Record record{key >> 3, static_cast<Kind>(key & 7), position, 0};
  switch (record.kind) {
    case Kind::Varint:
      varint(position, end);
      record.length = position - record.offset;
      break;
    case Kind::Fixed64: record.length = 8; break;
    case Kind::Bytes:
      record.length = varint(position, end);
      record.offset = position;
      break;
    case Kind::Fixed32: record.length = 4; break;
    default: expect(false, position);
  }
  expect(record.number != 0 && record.length <= end - record.offset, position);
  position = record.offset + record.length;
  return record;
}

std::uint64_t Reader::varint(std::uint64_t& position, std::uint64_t end) {
  constexpr std::uint64_t window_size = 1 << 13;
  std::uint64_t value = 0;
  for (int shift = 0;; shift += 7) {
    if (!has(position, position + 1)) window_ = file_->text(window_start_ = position, window_size);
    expect(shift < 64 && position < end && !window_.empty(), position);
    const auto byte = static_cast<unsigned char>(window_[position++ - window_start_]);
    value |= std::uint64_t{byte & 0x7FU} << shift;
    if (byte < 0x80) return value;
  }
}

std::string Reader::text(std::uint64_t begin, std::uint64_t end) const {
  require(end - begin <= INT32_MAX, "the model has more than 2 GB besides its weights");
  return has(begin, end) ? window_.substr(begin - window_start_, end - begin) : file_->text(begin, end - begin);
}

void Reader::expect(bool is_sound, std::uint64_t position) const {
  require(is_sound, "this is not {}, or it is damaged or cut short (at byte {} of {}); copy it again", description_,
          position, file_->size());
}

}  // namespace graphmill::wire
