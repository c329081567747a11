#include "frontends/tensorflow/checkpoint.h"

#include "formats/binary/checksum.h"
#include "formats/binary/little_endian.h"
#include "frontends/tensorflow/messages.h"
#include "support/text.h"
#include "tensor/deferred.h"

namespace graphmill::from_tensorflow {
namespace {

constexpr const char* index_name = "variables/variables.index";

void expect(bool is_sound) { require(is_sound, "{} is damaged or cut short; copy the model again", index_name); }

std::uint64_t take_varint(std::string_view& bytes) {
  std::uint64_t value = 0;
  for (int shift = 0;; shift += 7) {
    expect(shift < 64 && !bytes.empty());
    const auto byte = static_cast<unsigned char>(bytes[0]);
    bytes.remove_prefix(1);
    value |= std::uint64_t{byte & 0x7FU} << shift;
    if (byte < 0x80) return value;
  }
}

std::string_view take(std::string_view& bytes, std::uint64_t count) {
  expect(count <= bytes.size());
  return std::exchange(bytes, bytes.substr(count)).substr(0, count);
}

/// Snappy, which old writers and some current ones apply to blocks: literals, and copies of what came before.
std::string uncompressed(std::string_view bytes) {
  const std::uint64_t size = take_varint(bytes);
  const auto number = [&](int width) { return read_little_endian(take(bytes, width), 0, width); };
  std::string text;
  while (!bytes.empty()) {
    const std::uint64_t tag = number(1);
    const std::uint64_t kind = tag & 3;
    const std::uint64_t rest = tag >> 2;
    if (kind == 0) {
      text += take(bytes, 1 + (rest < 60 ? rest : number(static_cast<int>(rest) - 59)));
      continue;
    }
    const std::uint64_t distance = kind == 1 ? (rest >> 3) << 8 | number(1) : number(kind == 2 ? 2 : 4);
    expect(distance > 0 && distance <= text.size());
    for (std::uint64_t left = kind == 1 ? 4 + (rest & 7) : 1 + rest; left > 0; --left)
      text += text[text.size() - distance];
  }
  expect(text.size() == size);
  return text;
}

/// A LevelDB table: blocks of sorted entries, a block that lists those, and a footer that says where that is.
class Table {
 public:
  using Visit = std::function<void(const std::string& key, std::string_view value)>;

  explicit Table(std::string_view bytes) : bytes_(bytes), budget_(bytes.size() * most_growth) {}

  void for_each(const Visit& visit) {
    constexpr std::size_t footer_size = 48;
    expect(bytes_.size() >= footer_size && bytes_.ends_with("\x57\xfb\x80\x8b\x24\x75\x47\xdb"));
    std::string_view footer = bytes_.substr(bytes_.size() - footer_size);
    block_at(footer);  // the filters
    for_each_in(block_at(footer),
                [&](const std::string&, std::string_view handle) { for_each_in(block_at(handle), visit); });
  }

 private:
  /// A key shares its start with the one before, and a block could be listed many times.
  static constexpr std::uint64_t most_growth = 256;

  void spend(std::uint64_t bytes) {
    expect(bytes <= budget_);
    budget_ -= bytes;
  }

  std::string block_at(std::string_view& handle) {
    std::string_view rest = bytes_;
    take(rest, take_varint(handle));
    const std::string_view block = take(rest, take_varint(handle));
    const char compression = take(rest, 1)[0];
    expect(read_little_endian(take(rest, 4), 0, 4) == masked_crc32c({block.data(), block.size() + 1}));
    expect(compression == 0 || compression == 1);
    std::string content = compression == 0 ? std::string(block) : uncompressed(block);
    spend(content.size());
    return content;
  }

  void for_each_in(std::string_view block, const Visit& visit) {
    expect(block.size() >= 4);
    const std::uint64_t restarts_size = 4 * (read_little_endian(block, block.size() - 4, 4) + 1);
    expect(restarts_size <= block.size());
    block.remove_suffix(restarts_size);
    for (std::string key; !block.empty();) {
      const std::uint64_t shared = take_varint(block);
      const std::uint64_t added = take_varint(block);
      const std::uint64_t value_size = take_varint(block);
      expect(shared <= key.size());
      spend(shared);
      key.replace(shared, std::string::npos, take(block, added));
      visit(key, take(block, value_size));
    }
  }

  std::string_view bytes_;
  std::uint64_t budget_;
};

/// A number in the order-preserving code of keys: big-endian, after as many flipped bits as it has bytes.
std::string ordered(std::optional<int64_t> number) {
  constexpr int64_t largest = (int64_t{1} << 55) - 1;
  require(number && *number >= -1 && *number <= largest, "the bounds of its partition are damaged");
  int size = 1;
  while (*number >= int64_t{1} << (7 * size - 1)) ++size;
  std::string bytes = little_endian(*number ^ (((std::uint64_t{1} << size) - 1) << (7 * size)), size);
  std::ranges::reverse(bytes);
  return bytes;
}

std::string key_of_partition(const std::string& key, std::string_view slice) {
  const std::vector<std::string_view> axes = split_text(slice.substr(slice.rfind(' ') + 1), ':');
  std::string code = '\0' + key + std::string("\0\1\1", 3) + static_cast<char>(axes.size());
  for (const std::string_view axis : axes) {
    const std::size_t comma = axis.find(',');
    code += axis == "-"
                ? ordered(0) + ordered(-1)
                : ordered(parse_integer(axis.substr(0, comma))) + ordered(parse_integer(axis.substr(comma + 1)));
  }
  return code;
}

}  // namespace

const std::shared_ptr<const InputFile>& Checkpoint::open(const std::string& name) {
  std::shared_ptr<const InputFile>& file = files_[name];
  if (file) return file;
  const Path path = side_file_of(saved_model_, name);
  std::error_code ignored;
  require(std::filesystem::exists(path, ignored), "{} is missing; copy the model's whole folder", name);
  on_open_(path);
  return file = InputFile::open(path);
}

void Checkpoint::read_index() {
  const std::string bytes = open(index_name)->text();
  Table(bytes).for_each([&](const std::string& key, std::string_view value) { entries_[key] = value; });
  tf::BundleHeaderProto header;
  expect(entries_.contains("") && header.ParseFromString(entries_.at("")) && header.num_shards() > 0);
  require(header.endianness() == 0, "the checkpoint is big-endian; save the model on a little-endian machine");
  shard_count_ = header.num_shards();
}

Constant Checkpoint::read(const std::string& key, std::string_view slice) {
  if (shard_count_ == 0) read_index();
  auto found = slice.empty() ? entries_.end() : entries_.find(key_of_partition(key, slice));
  const bool is_partition = found != entries_.end();
  if (!is_partition) found = entries_.find(key);
  require(found != entries_.end(), "the checkpoint has no {}; does it belong to this model?", quote(key));
  tf::BundleEntryProto entry;
  expect(entry.ParseFromString(found->second));
  require(entry.slices().empty(), "the checkpoint divides {} otherwise than the graph does", quote(key));
  const DType dtype = dtype_from(entry.dtype());
  const Ints shape = map(entry.shape().dim(), [](const auto& dim) { return dim.size(); });
  expect(entry.size() == static_cast<std::uint64_t>(packed_size(dtype, element_count(shape))));
  const std::string shard = fmt::format("variables/variables.data-{:05}-of-{:05}", entry.shard_id(), shard_count_);
  return deferred::in_file(open(shard), entry.offset(), dtype, shape);
}

}  // namespace graphmill::from_tensorflow
