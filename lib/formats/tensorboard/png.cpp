#include "formats/tensorboard/png.h"

#include <zlib.h>

#include "formats/binary/little_endian.h"
#include "tensor/stream.h"

namespace graphmill {
namespace {

std::string big_endian(std::uint64_t number) {
  const std::string bytes = little_endian(number, 4);
  return {bytes.rbegin(), bytes.rend()};
}

const Bytef* bytes_of(const std::string& text) { return reinterpret_cast<const Bytef*>(text.data()); }

std::string chunk(const std::string& type, const std::string& content) {
  const std::string body = type + content;
  return big_endian(content.size()) + body + big_endian(crc32_z(0, bytes_of(body), body.size()));
}

}  // namespace

std::string encode_png(const Tensor& pixels) {
  const int64_t height = pixels.shape()[0];
  const int64_t width = pixels.shape()[1];
  const int64_t channels = pixels.shape()[2];
  const std::string raw = packed_bytes(pixels);
  std::string rows;
  for (int64_t row = 0; row < height; ++row)
    rows += '\0' + raw.substr(row * width * channels, width * channels);  // unfiltered

  uLongf size = compressBound(rows.size());
  std::string deflated(size, '\0');
  require(compress(reinterpret_cast<Bytef*>(deflated.data()), &size, bytes_of(rows), rows.size()) == Z_OK,
          "cannot compress an image");
  deflated.resize(size);
  const char colour_type = channels == 1 ? 0 : channels == 3 ? 2 : 6;
  const std::string header = big_endian(width) + big_endian(height) + std::string{8, colour_type, 0, 0, 0};
  return "\x89PNG\r\n\x1a\n" + chunk("IHDR", header) + chunk("IDAT", deflated) + chunk("IEND", "");
}

}  // namespace graphmill
