#include "formats/binary/zip.h"
#include "fuzz/fuzzing.h"

void graphmill::fuzz(std::string_view input) {
  for (const ZipEntry& entry : read_zip(InputFile::open(write_files(input, {"any.zip"}) / "any.zip"))) {
    if (!entry.content().starts_with("PK")) continue;
    for (const ZipEntry& inner : read_zip(entry)) inner.content();
  }
}
