#include "frontends/tflite/model_file.h"

#include "formats/binary/little_endian.h"

// A flatbuffer must lie in one piece of memory, but pages that are never touched cost nothing. So the image has the
// size of the file, and the large buffers are never read into it.
namespace graphmill::from_tflite {
namespace {

using Span = ModelFile::Span;

void expect(bool is_sound) {
  require(is_sound, "this is not a TFLite model, or it is damaged or cut short; copy or export it again");
}

/// Follows the offsets of a flatbuffer that is not yet verified, in its file.
class Walker {
 public:
  explicit Walker(const InputFile& file) : file_(&file) {}

  std::uint64_t number(std::uint64_t position, int width) const {
    expect(position < file_->size() && file_->size() - position >= static_cast<std::uint64_t>(width));
    return read_little_endian(file_->text(position, width), 0, width);
  }
  std::uint64_t follow(std::uint64_t position) const { return position + number(position, 4); }
  /// 0 if it is absent.
  std::uint64_t field(std::uint64_t table, flatbuffers::voffset_t slot) const {
    const std::uint64_t slots = table - static_cast<std::int32_t>(number(table, 4));
    const std::uint64_t offset = slot < number(slots, 2) ? number(slots + slot, 2) : 0;
    return offset == 0 ? 0 : table + offset;
  }

 private:
  const InputFile* file_;
};

/// In ascending order.
std::vector<Span> large_buffers(const InputFile& file) {
  constexpr std::uint64_t least_worth_skipping = 1 << 14;
  constexpr std::uint64_t least_worth_walking = 1 << 22;
  if (file.size() < least_worth_walking) return {};
  const Walker walker(file);
  const std::uint64_t field = walker.field(walker.follow(0), tflite::Model::VT_BUFFERS);
  if (field == 0) return {};
  const std::uint64_t vector = walker.follow(field);
  std::vector<Span> spans;
  for (std::uint64_t i = 0, count = walker.number(vector, 4); i < count; ++i) {
    const std::uint64_t buffer = walker.follow(vector + 4 + 4 * i);
    const std::uint64_t data = walker.field(buffer, tflite::Buffer::VT_DATA);
    const std::uint64_t offset = walker.field(buffer, tflite::Buffer::VT_OFFSET);
    const std::uint64_t size = walker.field(buffer, tflite::Buffer::VT_SIZE);
    Span span;
    if (offset != 0 && size != 0) span = {walker.number(offset, 8), walker.number(size, 8)};
    if (span.offset <= 1)
      span = data == 0 ? Span() : Span{walker.follow(data) + 4, walker.number(walker.follow(data), 4)};
    expect(span.offset <= file.size() && span.size <= file.size() - span.offset);
    if (span.size >= least_worth_skipping) spans.push_back(span);
  }
  std::ranges::sort(spans, {}, &Span::offset);
  return spans;
}

}  // namespace

ModelFile::ModelFile(const Path& path) : file_(InputFile::open(path)) {
  constexpr int known_version = 3;
  const std::string head = file_->text(0, 8);
  expect(head.size() == 8 && head.ends_with(tflite::ModelIdentifier()));
  const std::uint64_t size = std::min<std::uint64_t>(file_->size(), FLATBUFFERS_MAX_BUFFER_SIZE - 1);
  image_.reset(static_cast<std::uint8_t*>(std::calloc(size, 1)));
  if (!image_) throw std::bad_alloc();
  std::uint64_t done = 0;
  for (const Span& gap : joined(large_buffers(*file_), {{size, 0}})) {
    const std::uint64_t end = std::min(gap.offset, size);
    if (done < end) file_->read(done, std::as_writable_bytes(std::span(image_.get() + done, end - done)));
    done = std::max(done, gap.offset + gap.size);
  }
  flatbuffers::Verifier verifier(image_.get(), size, {.max_tables = 1 << 24});
  expect(tflite::VerifyModelBuffer(verifier));
  require(model().version() == known_version, "the file has version {} of TFLite's format, and graphmill reads only {}",
          model().version(), known_version);
}

ModelFile::Span ModelFile::buffer(int64_t index) const {
  if (index == 0 && size_of(model().buffers()) == 0) return {};
  const tflite::Buffer& buffer = element(model().buffers(), index, "buffer");
  if (buffer.offset() > 1) return {buffer.offset(), buffer.size()};
  if (!buffer.data()) return {};
  return {static_cast<std::uint64_t>(buffer.data()->data() - image_.get()), buffer.data()->size()};
}

}  // namespace graphmill::from_tflite
