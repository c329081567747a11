#include "formats/tensors/picture.h"

#include <png.h>
#include <turbojpeg.h>

#include "tensor/strided.h"

namespace graphmill {
namespace {

constexpr std::string_view jpeg_start = "\xFF\xD8\xFF";
constexpr std::string_view png_start = "\x89PNG";

Tensor canvas(int64_t height, int64_t width, int64_t channels) {
  constexpr int64_t most_pixels = 1 << 27;
  require(height * width <= most_pixels, "it has {} × {} pixels, and the limit is {} in all; scale it down", width,
          height, most_pixels);
  return Tensor::uninitialised(DType::UInt8, {height, width, channels});
}

Tensor decode_jpeg(std::string_view bytes) {
  const std::unique_ptr<void, void (*)(tjhandle)> decoder(tj3Init(TJINIT_DECOMPRESS), tj3Destroy);
  const auto check = [&](int status) {
    if (status != 0) fail("cannot read this JPEG ({}); save it again as RGB", tj3GetErrorStr(decoder.get()));
  };
  const auto* data = reinterpret_cast<const unsigned char*>(bytes.data());
  check(tj3DecompressHeader(decoder.get(), data, bytes.size()));
  Tensor pixels = canvas(tj3Get(decoder.get(), TJPARAM_JPEGHEIGHT), tj3Get(decoder.get(), TJPARAM_JPEGWIDTH), 3);
  check(tj3Decompress8(decoder.get(), data, bytes.size(), pixels.data<unsigned char>().data(), 0, TJPF_RGB));
  return pixels;
}

Tensor decode_png(std::string_view bytes) {
  png_image image{.version = PNG_IMAGE_VERSION};
  const std::unique_ptr<png_image, void (*)(png_image*)> owner(&image, png_image_free);
  const auto check = [&](int status) {
    if (status == 0) fail("cannot read this PNG ({}); save it again", static_cast<const char*>(image.message));
  };
  check(png_image_begin_read_from_memory(&image, bytes.data(), bytes.size()));
  image.format = PNG_FORMAT_RGBA;
  image.flags |= PNG_IMAGE_FLAG_16BIT_sRGB;
  const Tensor pixels = canvas(image.height, image.width, 4);
  check(png_image_finish_read(&image, nullptr, pixels.bytes().data(), 0, nullptr));
  return strided_copy(pixels, {image.height, image.width, 3}, row_major_strides(pixels.shape()));
}

}  // namespace

bool is_picture(const Path& path) {
  const std::string head = is_regular_file(path) ? InputFile(path).text(0, 4) : "";
  return head.starts_with(jpeg_start) || head == png_start;
}

Tensor read_picture(const Path& path) {
  const std::string bytes = read_file(path);
  return bytes.starts_with(jpeg_start) ? decode_jpeg(bytes) : decode_png(bytes);
}

}  // namespace graphmill
