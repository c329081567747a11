#include "formats/binary/zip.h"

#include "formats/binary/little_endian.h"
#include "unit/testing.h"

namespace graphmill {
namespace {

using namespace std::string_literals;

/// An archive of one entry, without zip64.
std::string archive_of(const std::string& data, int method, std::uint64_t checksum, std::uint64_t size) {
  const std::string common = "\x14\0\0\0"s + little_endian(method, 2) + little_endian(0, 4) +
                             little_endian(checksum, 4) + little_endian(data.size(), 4) + little_endian(size, 4) +
                             "\1\0\0\0"s;
  const std::string local = "PK\3\4" + common + "w" + data;
  const std::string central = "PK\1\2\x14\0"s + common + std::string(14, '\0') + "w";
  return local + central + "PK\5\6\0\0\0\0\1\0\1\0"s + little_endian(central.size(), 4) +
         little_endian(local.size(), 4) + "\0\0"s;
}

// b"abcd" * 250, by Python's zlib.
const std::string deflated = "\x4b\x4c\x4a\x4e\x49\x1c\xc5\xa3\x78\x14\x0f\x6b\x0c\x00"s;
constexpr std::uint64_t checksum = 0xb3c4332b;

ZipEntry only_entry(const Scratch& scratch, std::string_view archive) {
  return read_zip(InputFile::open(scratch.write("archive", archive))).at(0);
}

}  // namespace

TEST_CASE("a stored zip entry is a constant that has not been read") {
  const Scratch scratch;
  const Tensor x = random_bits(DType::Float16, {30, 40});
  write_zip(OutputFile(scratch / "archive"), {{"first", "text"}, {"second", "header" + packed_bytes(x)}});
  const std::vector<ZipEntry> entries = read_zip(InputFile::open(scratch / "archive"));
  REQUIRE(entries.size() == 2);
  CHECK((entries[0].name == "first" && entries[0].content() == "text"));
  const Constant constant = entries[1].elements(x.dtype(), x.shape(), 6);
  CHECK(!constant.is_in_memory());
  CHECK(constant == x);
  CHECK_THROWS_WITH(entries[1].elements(x.dtype(), x.shape(), 7), ContainsSubstring("\"second\" has only 2406"));
  CHECK_THROWS_WITH(entries[0].elements(x.dtype(), {}, 5), ContainsSubstring("\"first\" has only 4"));
}

TEST_CASE("a deflated zip entry is inflated and tested when it is read") {
  const Scratch scratch;
  const ZipEntry entry = only_entry(scratch, archive_of(deflated, 8, checksum, 1000));
  CHECK(entry.content().substr(994) == "cdabcd");
  CHECK(entry.elements(DType::UInt16, {499}, 2).read(497, 2).values<int>() == std::vector{0x6261, 0x6463});

  const Constant damaged = only_entry(scratch, archive_of(deflated, 8, checksum + 1, 1000)).elements(DType::UInt8, {9});
  CHECK_THROWS_WITH(damaged.load(), ContainsSubstring("archive: \"w\": it is damaged"));
}

TEST_CASE("a zip entry is refused if its sizes cannot be true") {
  const Scratch scratch;
  CHECK_THROWS_WITH(only_entry(scratch, archive_of("abcd", 0, 0, 5)), ContainsSubstring("damaged"));
  CHECK_THROWS_WITH(only_entry(scratch, archive_of(deflated, 8, checksum, 1 << 30)), ContainsSubstring("damaged"));
  CHECK_THROWS_WITH(only_entry(scratch, archive_of(deflated, 8, checksum, 999)).content(),
                    ContainsSubstring("damaged"));
  CHECK_THROWS_WITH(only_entry(scratch, archive_of("abcd", 12, 0, 4)), ContainsSubstring("method 12"));
  std::string archive = archive_of("abcd", 0, 0, 4);
  archive[29] = 1;  // the extra field of its own header grows, which moves the data past the end
  CHECK_THROWS_WITH(only_entry(scratch, archive), ContainsSubstring("cut short"));
}

}  // namespace graphmill
