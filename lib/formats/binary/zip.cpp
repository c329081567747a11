#include "formats/binary/zip.h"

#include <zlib.h>

#include <memory>
#include <mutex>

#include "formats/binary/little_endian.h"
#include "support/text.h"
#include "tensor/deferred.h"
#include "tensor/stream.h"

namespace graphmill {
namespace {

constexpr std::string_view local_signature = "PK\3\4";
constexpr std::string_view central_signature = "PK\1\2";
constexpr std::string_view end_signature = "PK\5\6";
constexpr std::string_view end64_signature = "PK\6\6";
constexpr std::string_view locator_signature = "PK\6\7";
constexpr std::uint64_t see_zip64 = 0xFFFFFFFF;  // in a field whose true value is in the zip64 extra field
constexpr std::uint64_t zip64_tag = 1;
constexpr std::uint64_t stored = 0;
constexpr std::uint64_t best_compression = 1032;  // that deflate can reach

std::uint64_t crc_of(std::string_view bytes) {
  return crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
}

/// Grows with what really comes out, since `size` is only a claim.
std::string inflated(std::string packed, std::uint64_t size) {
  constexpr std::size_t step = 1 << 20;
  z_stream stream{};
  require(inflateInit2(&stream, -MAX_WBITS) == Z_OK, "zlib cannot start");
  const std::unique_ptr<z_stream, int (*)(z_streamp)> closer(&stream, inflateEnd);
  std::string content;
  for (int status = Z_OK; status != Z_STREAM_END;) {
    content.resize(stream.total_out + std::min<std::uint64_t>(step - 1, size) + 1);
    stream.next_in = reinterpret_cast<Bytef*>(packed.data()) + stream.total_in;
    stream.avail_in = std::min(step, packed.size() - stream.total_in);
    stream.next_out = reinterpret_cast<Bytef*>(content.data()) + stream.total_out;
    stream.avail_out = content.size() - stream.total_out;
    status = inflate(&stream, Z_NO_FLUSH);
    require((status == Z_OK || status == Z_STREAM_END) && stream.total_out <= size, "its compressed data is damaged");
  }
  content.resize(stream.total_out);
  return content;
}

/// A file, or the part of one that is an archive.
struct Span {
  std::string text(std::uint64_t offset, std::uint64_t count = UINT64_MAX) const {
    return offset < size ? file->text(start + offset, std::min(count, size - offset)) : "";
  }

  std::shared_ptr<const InputFile> file;
  std::uint64_t start;
  std::uint64_t size;
};

std::string read_directory(const Span& file) {
  constexpr std::uint64_t longest_tail = 20 + 22 + 0xFFFF;  // the locator, the end record and a comment
  const std::string tail = file.text(file.size - std::min(file.size, longest_tail));
  const std::size_t end = tail.rfind(end_signature);
  require(end != std::string::npos, "it is not a zip archive, or it is cut short");
  if (end < 20 || tail.compare(end - 20, 4, locator_signature) != 0) {
    return file.text(read_little_endian(tail, end + 16, 4), read_little_endian(tail, end + 12, 4));
  }
  const std::string end64 = file.text(read_little_endian(tail, end - 12, 8), 56);
  return file.text(read_little_endian(end64, 48, 8), read_little_endian(end64, 40, 8));
}

std::string_view find_zip64_field(std::string_view extra) {
  while (extra.size() >= 4 && read_little_endian(extra, 0, 2) != zip64_tag) {
    extra.remove_prefix(std::min<std::size_t>(extra.size(), 4 + read_little_endian(extra, 2, 2)));
  }
  return extra.substr(std::min<std::size_t>(extra.size(), 4));
}

/// Finds the data of the entry that a record of the table of contents describes.
ZipEntry locate(const Span& archive, const std::string& name, std::string_view record, std::string_view zip64) {
  std::size_t zip64_used = 0;
  const auto large_field = [&](std::size_t offset) {
    const std::uint64_t value = read_little_endian(record, offset, 4);
    return value == see_zip64 ? read_little_endian(zip64, 8 * zip64_used++, 8) : value;
  };
  const std::uint64_t size = large_field(24);
  const std::uint64_t packed_size = large_field(20);
  const std::uint64_t offset = large_field(42);
  const std::uint64_t method = read_little_endian(record, 10, 2);
  require((read_little_endian(record, 8, 2) & 1) == 0, "it is encrypted");
  require(method == stored || method == Z_DEFLATED, "it is compressed with method {}; only deflate is read", method);

  const std::string local = archive.text(offset, 30);
  require(local.starts_with(local_signature), "it is not where the archive says");
  const std::uint64_t start = offset + 30 + read_little_endian(local, 26, 2) + read_little_endian(local, 28, 2);
  require(start <= archive.size && packed_size <= archive.size - start, "it is cut short");
  require(method == stored ? size == packed_size : size / best_compression <= packed_size, "it is damaged");
  return {name,
          archive.file,
          archive.start + start,
          packed_size,
          size,
          read_little_endian(record, 16, 4),
          method != stored};
}

std::vector<ZipEntry> entries_of(const Span& archive) {
  const std::string directory = read_directory(archive);
  std::vector<ZipEntry> entries;
  for (std::string_view rest = directory; !rest.empty();) {
    const std::size_t name_length = read_little_endian(rest, 28, 2);
    const std::size_t extra_length = read_little_endian(rest, 30, 2);
    const std::size_t length = 46 + name_length + extra_length + read_little_endian(rest, 32, 2);
    require(rest.starts_with(central_signature) && length <= rest.size(), "its table of contents is damaged");
    const std::string name(rest.substr(46, name_length));
    const std::string_view zip64 = find_zip64_field(rest.substr(46 + name_length, extra_length));
    entries.push_back(at(quote(name), [&] { return locate(archive, name, rest, zip64); }));
    rest.remove_prefix(length);
  }
  return entries;
}

/// Elements in a deflated entry. Deflate cannot start in the middle, so the first read inflates them all.
class Inflated final : public Constant::Source {
 public:
  Inflated(ZipEntry entry, std::uint64_t start, DType dtype, int64_t count)
      : entry_(std::move(entry)), start_(start), dtype_(dtype), count_(count) {}

  void read(int64_t first, int64_t count, std::byte* out) const override {
    elements().source().read(first, count, out);
  }

 private:
  const Constant& elements() const {
    const std::scoped_lock lock(mutex_);
    if (!elements_) {
      const std::string content = at(entry_.archive->path().string(), [&] { return entry_.content(); });
      const std::string_view bytes = std::string_view(content).substr(start_, packed_size(dtype_, count_));
      elements_ = from_packed_bytes(bytes, dtype_, {count_});
    }
    return *elements_;
  }

  ZipEntry entry_;
  std::uint64_t start_;
  DType dtype_;
  int64_t count_;
  mutable std::mutex mutex_;
  mutable std::optional<Constant> elements_;
};

/// Fields of (value, width).
std::string fields(std::initializer_list<std::pair<std::uint64_t, int>> values) {
  std::string bytes;
  for (const auto& [value, width] : values) bytes += little_endian(value, width);
  return bytes;
}

}  // namespace

std::string ZipEntry::content() const {
  return at(quote(name), [&] {
    std::string bytes = archive->text(offset, packed_size);
    if (is_deflated) bytes = inflated(std::move(bytes), size);
    require(bytes.size() == size && (!has_checksum || crc_of(bytes) == checksum), "it is damaged");
    return bytes;
  });
}

Constant ZipEntry::elements(DType dtype, Ints shape, std::uint64_t start) const {
  const int64_t count = element_count(shape);
  const std::uint64_t length = graphmill::packed_size(dtype, count);
  require(start <= size && length <= size - start, "{}{} needs {} bytes at offset {}, but {} has only {}", dtype, shape,
          length, start, quote(name), size);
  if (!is_deflated) return deferred::in_file(archive, offset + start, dtype, std::move(shape));
  return {dtype, std::move(shape), std::make_shared<Inflated>(*this, start, dtype, count)};
}

std::vector<ZipEntry> read_zip(const std::shared_ptr<const InputFile>& archive) {
  return entries_of({archive, 0, archive->size()});
}

std::vector<ZipEntry> read_zip(const ZipEntry& inner) {
  return at(quote(inner.name), [&] {
    require(!inner.is_deflated, "an archive that is compressed inside another cannot be read; store it as it is");
    return entries_of({inner.archive, inner.offset, inner.size});
  });
}

void write_zip(const OutputFile& file, const std::vector<NamedBytes>& entries) {
  constexpr std::uint64_t version = 45;  // 4.5 brought zip64, which we use always rather than have two layouts
  constexpr std::uint64_t utf8_names = 0x800;
  constexpr std::uint64_t first_day_of_1980 = 0x21;
  std::string directory;
  std::uint64_t end = 0;
  for (const auto& [name, content] : entries) {
    require(name.size() <= 0xFFFF, "a name of {} bytes is too long for a zip archive", name.size());
    const std::string common = fields({{version, 2}, {utf8_names, 2}, {stored, 2}, {0, 2}, {first_day_of_1980, 2}}) +
                               fields({{crc_of(content), 4}, {see_zip64, 4}, {see_zip64, 4}, {name.size(), 2}});
    const std::string sizes = fields({{content.size(), 8}, {content.size(), 8}});
    const std::string local = fmt::format("{}{}{}{}{}{}", local_signature, common, fields({{20, 2}}), name,
                                          fields({{zip64_tag, 2}, {16, 2}}), sizes);
    directory += fmt::format("{}{}{}{}{}{}{}{}", central_signature, fields({{version, 2}}), common,
                             fields({{28, 2}, {0, 2}, {0, 2}, {0, 2}, {0, 4}, {see_zip64, 4}}), name,
                             fields({{zip64_tag, 2}, {24, 2}}), sizes, fields({{end, 8}}));
    file.write(end, local);
    file.write(end + local.size(), content);
    end += local.size() + content.size();
  }
  const std::uint64_t count = entries.size();
  const std::uint64_t size = directory.size();
  directory.append(end64_signature) += fields({{44, 8}, {version, 2}, {version, 2}, {0, 8}, {count, 8}, {count, 8}});
  directory += fields({{size, 8}, {end, 8}});
  directory.append(locator_signature) += fields({{0, 4}, {end + size, 8}, {1, 4}});
  directory.append(end_signature) += fields({{0, 4}, {0xFFFF, 2}, {0xFFFF, 2}, {see_zip64, 4}, {see_zip64, 4}, {0, 2}});
  file.write(end, directory);
}

}  // namespace graphmill
