#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>

#include "formats/binary/zip.h"
#include "ir/attribute.h"

// As much of HDF5 as h5py writes by default, which is how Keras uses it: the first versions of the superblock, of
// object headers and of groups, and datasets that lie in one piece. Anything else is refused by name. No link is
// followed.
namespace graphmill::hdf5 {

inline constexpr std::string_view signature = "\x89HDF\r\n\x1a\n";

/// A group or a dataset, as its address in the file.
enum class Object : std::uint64_t {};

class File {
 public:
  using Members = std::map<std::string, Object, std::less<>>;

  explicit File(const std::shared_ptr<const InputFile>& file);
  /// A deflated entry is held in memory.
  explicit File(const ZipEntry& entry);

  Object root() const { return root_; }
  const Members& members(Object group);
  /// `path` has `/` between its names.
  std::optional<Object> find(Object group, std::string_view path);
  /// An attribute that is a string or a list of them. An empty list may have any type.
  std::optional<Texts> strings(Object object, std::string_view attribute);
  /// Streamed from the file.
  Constant dataset(Object object);

 private:
  enum class MessageType : std::uint8_t;
  using Header = std::multimap<MessageType, std::string>;

  void read_superblock();
  std::string read(std::uint64_t address, std::uint64_t length);
  /// For a structure that only one other may point to.
  std::string read_once(std::uint64_t address, std::uint64_t length);
  const Header& header(Object object);
  const std::string& message(Object object, MessageType type);
  void add_symbols(Members& members, std::uint64_t node, std::string_view names, int deepest_level);
  const std::string& heap_object(std::uint64_t collection, std::uint64_t index);
  Texts strings_in(std::string_view datatype, int64_t count, std::string_view data);

  std::shared_ptr<const InputFile> file_;  // null if the bytes are in `inflated_`
  std::string inflated_;
  std::uint64_t start_ = 0;
  std::uint64_t size_ = 0;
  std::uint64_t bytes_read_ = 0;
  Object root_{};
  std::set<std::uint64_t> visited_;
  std::map<Object, Header> headers_;
  std::map<Object, Members> groups_;
  std::map<std::uint64_t, std::map<std::uint64_t, std::string>> heaps_;
};

}  // namespace graphmill::hdf5
