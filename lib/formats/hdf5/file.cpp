#include "formats/hdf5/file.h"

#include "formats/binary/little_endian.h"
#include "support/text.h"
#include "tensor/deferred.h"
#include "tensor/stream.h"

// The layouts are those of the HDF5 File Format Specification, with addresses and lengths of 8 bytes.
namespace graphmill::hdf5 {

enum class File::MessageType : std::uint8_t {
  Dataspace = 1,
  LinkInfo = 2,
  Datatype = 3,
  Link = 6,
  ExternalFiles = 7,
  Layout = 8,
  Attribute = 12,
  Continuation = 16,
  SymbolTable = 17,
};

namespace {

constexpr std::uint64_t no_address = UINT64_MAX;

enum class TypeClass : std::uint8_t { Integer = 0, Float = 1, String = 3, Opaque = 5, Enum = 8, VariableLength = 9 };

std::uint64_t u8(std::string_view bytes, std::uint64_t offset) { return read_little_endian(bytes, offset, 1); }
std::uint64_t u16(std::string_view bytes, std::uint64_t offset) { return read_little_endian(bytes, offset, 2); }
std::uint64_t u32(std::string_view bytes, std::uint64_t offset) { return read_little_endian(bytes, offset, 4); }
std::uint64_t u64(std::string_view bytes, std::uint64_t offset) { return read_little_endian(bytes, offset, 8); }

std::uint64_t aligned(std::uint64_t length) { return (length + 7) / 8 * 8; }

void require_sound(bool condition, std::string_view part) {
  require(condition, "{} of the HDF5 file is damaged; copy or download it again", part);
}

void require_plain(bool condition, std::string_view feature) {
  require(condition, "the HDF5 file has {}, which Keras does not write; load the model in Keras and save it again",
          feature);
}

std::string_view part(std::string_view bytes, std::uint64_t offset, std::uint64_t length) {
  require_sound(offset <= bytes.size() && length <= bytes.size() - offset, "a record");
  return bytes.substr(offset, length);
}

std::string_view rest(std::string_view bytes, std::uint64_t offset) {
  return part(bytes, offset, bytes.size() - offset);
}

std::string up_to_null(std::string_view bytes) { return std::string(bytes.substr(0, bytes.find('\0'))); }

Ints shape_of(std::string_view dataspace) {
  const bool is_first_version = u8(dataspace, 0) == 1;
  if (!is_first_version && u8(dataspace, 3) == 2) return {0};  // the null dataspace
  return map(iota(0, static_cast<int64_t>(u8(dataspace, 1))),
             [&](int64_t axis) { return static_cast<int64_t>(u64(dataspace, (is_first_version ? 8 : 4) + 8 * axis)); });
}

TypeClass class_of(std::string_view datatype) { return static_cast<TypeClass>(u8(datatype, 0) & 15); }

/// `is_bfloat16`: HDF5 has no such type, so Keras stores two opaque bytes and says so in an attribute.
DType dtype_of(std::string_view datatype, bool is_bfloat16) {
  const TypeClass kind = class_of(datatype);
  const std::uint64_t bits = 8 * u32(datatype, 4);
  if (kind == TypeClass::Opaque && bits == 16 && is_bfloat16) return DType::BFloat16;
  if (kind == TypeClass::Enum && bits == 8 && u16(datatype, 1) == 2) return DType::Bool;
  require(kind == TypeClass::Integer || kind == TypeClass::Float, "its elements are not numbers");
  require_plain((u8(datatype, 1) & 1) == 0 || bits == 8, "big-endian numbers");
  const std::string_view family = kind == TypeClass::Float ? "float" : u8(datatype, 1) & 8 ? "int" : "uint";
  const std::optional<DType> dtype = find_dtype(fmt::format("{}{}", family, bits));
  const bool is_other_half = dtype == DType::Float16 && u8(datatype, 13) != 5;  // by the bits of its exponent
  require_plain(dtype && u16(datatype, 10) == bits && !is_other_half, "numbers of an unusual format");
  return *dtype;
}

/// Groups have these messages in place of a symbol table once a name is not ASCII.
void add_link(File::Members& members, std::string_view link) {
  const std::uint64_t flags = u8(link, 1);
  require_plain((flags & 8) == 0 || u8(link, 2) == 0, "a link to another place or file");
  const std::uint64_t start = 2 + (flags & 8 ? 1 : 0) + (flags & 4 ? 8 : 0) + (flags & 16 ? 1 : 0);
  const int width = 1 << (flags & 3);
  const std::string_view name = part(link, start + width, read_little_endian(link, start, width));
  members.emplace(name, Object{u64(link, start + width + name.size())});
}

}  // namespace

File::File(const std::shared_ptr<const InputFile>& file) : file_(file), size_(file->size()) { read_superblock(); }

File::File(const ZipEntry& entry) : size_(entry.size) {
  if (entry.is_deflated) {
    inflated_ = entry.content();
  } else {
    file_ = entry.archive;
    start_ = entry.offset;
  }
  read_superblock();
}

void File::read_superblock() {
  require(size_ >= signature.size() && read(0, signature.size()) == signature, "it is not an HDF5 file");
  const std::string block = read(0, 100);
  const std::uint64_t version = u8(block, 8);
  require_plain(version <= 1, fmt::format("version {} of the superblock", version));
  require_plain(u8(block, 13) == 8 && u8(block, 14) == 8, "addresses that are not 8 bytes long");
  const std::string_view addresses = rest(block, 24 + 4 * version);
  require_sound(u64(addresses, 0) == 0, "the superblock");
  require(u64(addresses, 16) <= size_, "the HDF5 file is cut short: it has {} of {} bytes; copy or download it again",
          size_, u64(addresses, 16));
  root_ = Object{u64(addresses, 40)};
}

std::string File::read(std::uint64_t address, std::uint64_t length) {
  require(address <= size_ && length <= size_ - address,
          "the HDF5 file is damaged or cut short; copy or download it again");
  // Sound structures do not overlap, and each is read about once.
  require_sound((bytes_read_ += length) / 4 <= size_, "the index");
  return file_ ? file_->text(start_ + address, length) : inflated_.substr(address, length);
}

std::string File::read_once(std::uint64_t address, std::uint64_t length) {
  require(visited_.insert(address).second,
          "the HDF5 file is damaged: its index has a cycle; copy or download it again");
  return read(address, length);
}

const File::Header& File::header(Object object) {
  if (const auto known = headers_.find(object); known != headers_.end()) return known->second;
  const auto address = static_cast<std::uint64_t>(object);
  const std::string prefix = read(address, 16);
  require_plain(!prefix.starts_with("OHDR"), "version 2 of object headers");
  require_sound(u8(prefix, 0) == 1, "an object header");
  Header header;
  for (Texts blocks{read_once(address + 16, u32(prefix, 8))}; !blocks.empty();) {
    const std::string block = std::move(blocks.back());
    blocks.pop_back();
    for (std::uint64_t at = 0; at + 8 <= block.size(); at += 8 + u16(block, at + 2)) {
      const auto type = static_cast<MessageType>(std::min<std::uint64_t>(u16(block, at), UINT8_MAX));
      const std::string_view body = part(block, at + 8, u16(block, at + 2));
      require_plain((u8(block, at + 4) & 2) == 0, "a shared header message");
      if (type == MessageType::Continuation) blocks.push_back(read_once(u64(body, 0), u64(body, 8)));
      header.emplace(type, body);
    }
  }
  return headers_[object] = std::move(header);
}

const std::string& File::message(Object object, MessageType type) {
  const auto found = header(object).find(type);
  require(found != header(object).end(), "it is not a dataset");
  return found->second;
}

void File::add_symbols(Members& members, std::uint64_t node, std::string_view names, int deepest_level) {
  const std::string prefix = read_once(node, 8);
  const auto count = static_cast<int64_t>(u16(prefix, 6));
  if (prefix.starts_with("SNOD")) {
    constexpr int entry_size = 40;
    constexpr std::size_t longest_name = 1024;
    const std::string entries = read(node + 8, count * entry_size);
    for (const int64_t i : iota(0, count)) {
      require_plain(u32(entries, i * entry_size + 16) != 2, "a link to another place or file");
      members.emplace(up_to_null(rest(names, u64(entries, i * entry_size)).substr(0, longest_name)),
                      Object{u64(entries, i * entry_size + 8)});
    }
    return;
  }
  const auto level = static_cast<int>(u8(prefix, 5));
  require_sound(prefix.starts_with("TREE") && level <= deepest_level, "the index of a group");
  const std::string keys_and_children = read(node + 24, count * 16);
  for (const int64_t i : iota(0, count)) add_symbols(members, u64(keys_and_children, 16 * i + 8), names, level - 1);
}

const File::Members& File::members(Object group) {
  if (const auto known = groups_.find(group); known != groups_.end()) return known->second;
  Members members;
  for (const auto& [type, body] : header(group)) {
    if (type == MessageType::Link) add_link(members, body);
    if (type == MessageType::LinkInfo)
      require_plain(u64(body, u8(body, 1) & 1 ? 10 : 2) == no_address, "a group in a fractal heap");
    if (type != MessageType::SymbolTable) continue;
    const std::string heap = read(u64(body, 8), 32);
    require_sound(heap.starts_with("HEAP"), "the list of a group's names");
    add_symbols(members, u64(body, 0), read(u64(heap, 24), u64(heap, 8)), UINT8_MAX);
  }
  return groups_[group] = std::move(members);
}

std::optional<Object> File::find(Object group, std::string_view path) {
  for (const std::string_view name : split_text(path, '/')) {
    if (name.empty()) continue;
    const Members& all = members(group);
    const auto found = all.find(name);
    if (found == all.end()) return std::nullopt;
    group = found->second;
  }
  return group;
}

const std::string& File::heap_object(std::uint64_t collection, std::uint64_t index) {
  const auto [heap, is_new] = heaps_.try_emplace(collection);
  if (is_new) {
    const std::string prefix = read(collection, 16);
    require_sound(prefix.starts_with("GCOL"), "a heap of strings");
    const std::string bytes = read(collection, u64(prefix, 8));
    for (std::uint64_t at = 16; at + 16 <= bytes.size() && u16(bytes, at) != 0; at += 16 + aligned(u64(bytes, at + 8)))
      heap->second.emplace(u16(bytes, at), part(bytes, at + 16, u64(bytes, at + 8)));
  }
  const auto found = heap->second.find(index);
  require_sound(found != heap->second.end() && (bytes_read_ += found->second.size()) / 4 <= size_, "a heap of strings");
  return found->second;
}

Texts File::strings_in(std::string_view datatype, int64_t count, std::string_view data) {
  if (count == 0) return {};
  const bool is_in_heap = class_of(datatype) == TypeClass::VariableLength;
  require(is_in_heap || class_of(datatype) == TypeClass::String, "it is not text");
  const std::uint64_t size = u32(datatype, 4);
  require_sound(size > 0 && static_cast<std::uint64_t>(count) <= data.size() / size, "an attribute");
  return map(iota(0, count), [&](int64_t i) {
    const std::string_view item = data.substr(i * size, size);
    if (!is_in_heap) return up_to_null(item);
    return u32(item, 0) == 0 ? std::string() : up_to_null(heap_object(u64(item, 4), u32(item, 12)));
  });
}

std::optional<Texts> File::strings(Object object, std::string_view attribute) {
  for (auto [next, end] = header(object).equal_range(MessageType::Attribute); next != end; ++next) {
    const std::string_view body = next->second;
    const std::uint64_t version = u8(body, 0);
    std::uint64_t position = version == 3 ? 9 : 8;
    const auto field = [&](int size_at) {
      const std::string_view bytes = part(body, position, u16(body, size_at));
      position += version == 1 ? aligned(bytes.size()) : bytes.size();
      return bytes;
    };
    if (up_to_null(field(2)) != attribute) continue;
    require_plain(version == 1 || u8(body, 1) == 0, "a shared header message");
    const std::string_view datatype = field(4);
    const int64_t count = element_count(shape_of(field(6)));
    return at("the attribute " + quote(attribute), [&] { return strings_in(datatype, count, rest(body, position)); });
  }
  return std::nullopt;
}

Constant File::dataset(Object object) {
  const Ints shape = shape_of(message(object, MessageType::Dataspace));
  const DType dtype = dtype_of(message(object, MessageType::Datatype), strings(object, "dtype") == Texts{"bfloat16"});
  const std::uint64_t length = packed_size(dtype, element_count(shape));
  if (length == 0) return Tensor(dtype, shape);
  const std::string& layout = message(object, MessageType::Layout);
  require_plain(!header(object).contains(MessageType::ExternalFiles), "a dataset in another file");
  require_plain(u8(layout, 0) == 3, fmt::format("version {} of a dataset's layout", u8(layout, 0)));
  require_plain(u8(layout, 1) <= 1, "a chunked or compressed dataset");
  if (u8(layout, 1) == 0) return from_packed_bytes(part(layout, 4, u16(layout, 2)), dtype, shape);
  const std::uint64_t address = u64(layout, 2);
  require(address != no_address, "its elements were never written; save the model again");
  require_sound(u64(layout, 10) == length && address <= size_ && length <= size_ - address, "a dataset");
  if (file_) return deferred::in_file(file_, start_ + address, dtype, shape);
  return from_packed_bytes(read(address, length), dtype, shape);
}

}  // namespace graphmill::hdf5
