#include "formats/tensors/npz.h"

#include "formats/binary/little_endian.h"
#include "formats/binary/zip.h"
#include "support/text.h"
#include "support/unique_names.h"
#include "tensor/stream.h"
#include "tensor/strided.h"

namespace graphmill {
namespace {

constexpr std::string_view magic = "\x93NUMPY";
constexpr std::string_view extension = ".npy";

DType numpy_type(DType dtype) {
  if (is_float(dtype)) return dtype < DType::Float16 ? DType::Float32 : dtype;
  if (bit_width(dtype) >= 8) return dtype;
  return is_unsigned(dtype) ? DType::UInt8 : DType::Int8;
}

/// "f4", "b1"
std::string type_code(DType dtype) {
  if (dtype == DType::Bool) return "b1";
  if (is_float(dtype)) return fmt::format("f{}", byte_width(dtype));
  return fmt::format("{}{}", is_unsigned(dtype) ? 'u' : 'i', byte_width(dtype));
}

DType parse_type_code(std::string_view descr) {
  for (const DType dtype : all_dtypes()) {
    if (numpy_type(dtype) == dtype && descr.size() == 3 && descr.ends_with(type_code(dtype))) return dtype;
  }
  fail("its dtype {} is not a plain number type; save it with astype(), say as float32 or int64", quote(descr));
}

/// The header is a Python literal: {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }
std::string_view header_field(std::string_view header, std::string_view key, char terminator) {
  const std::string label = fmt::format("'{}':", key);
  const std::size_t start = header.find(label);
  require(start != std::string_view::npos, "its header has no {}", key);
  header = trim(header.substr(start + label.size()));
  if (header.starts_with('\'') || header.starts_with('(')) header.remove_prefix(1);
  return header.substr(0, header.find(terminator));
}

Ints parse_shape(std::string_view sizes) {
  Ints shape;
  for (const std::string_view size : split_text(sizes, ',')) {
    if (trim(size).empty()) continue;
    const std::optional<int64_t> number = parse_integer(trim(size));
    require(number.has_value(), "its shape {} is not a list of sizes", quote(sizes));
    shape.push_back(*number);
  }
  return shape;
}

Tensor read_npy(std::string_view bytes) {
  require(bytes.starts_with(magic), "it is not a numpy array");
  const int length_width = read_little_endian(bytes, magic.size(), 1) == 1 ? 2 : 4;
  const std::size_t length = read_little_endian(bytes, 8, length_width);
  bytes.remove_prefix(8 + length_width);
  require(length <= bytes.size(), "its header is cut short");
  const std::string_view header = bytes.substr(0, length);
  const std::string_view descr = header_field(header, "descr", '\'');
  const bool column_major = header_field(header, "fortran_order", ',').starts_with("True");
  Ints shape = parse_shape(header_field(header, "shape", ')'));
  if (column_major) std::ranges::reverse(shape);

  const Tensor tensor = from_packed_bytes(bytes.substr(length), parse_type_code(descr), shape);
  if (descr.starts_with('>')) {
    const std::size_t width = byte_width(tensor.dtype());
    for (auto rest = tensor.bytes(); !rest.empty(); rest = rest.subspan(width)) std::ranges::reverse(rest.first(width));
  }
  Ints reversed_axes = iota(0, tensor.rank());
  std::ranges::reverse(reversed_axes);
  return column_major ? transposed(tensor, reversed_axes) : tensor;
}

std::string npy_bytes(const Tensor& tensor) {
  const DType dtype = numpy_type(tensor.dtype());
  std::string header = fmt::format("{{'descr': '<{}', 'fortran_order': False, 'shape': ({}{}), }}", type_code(dtype),
                                   fmt::join(tensor.shape(), ", "), tensor.rank() == 1 ? "," : "");
  header.append(63 - (10 + header.size()) % 64, ' ') += '\n';  // numpy starts the elements at a multiple of 64
  return fmt::format("{}{}{}{}{}", magic, little_endian(1, 2), little_endian(header.size(), 2), header,
                     packed_bytes(tensor.cast(dtype)));
}

}  // namespace

std::vector<NamedTensor> read_npz(const Path& path) {
  const auto file = InputFile::open(path);
  return at(path.string(), [&] {
    if (file->text(0, magic.size()) == magic) return std::vector<NamedTensor>{{"", read_npy(read_file(path))}};
    const std::string head = file->text(0, 4);
    require(!head.starts_with("\xFF\xD8\xFF") && head != "\x89PNG",
            "this is a picture, not an .npz; load it as the model expects, and save the array with numpy.savez");
    require(head.starts_with("PK"), "this is not an .npz or an .npy; save the arrays by name with numpy.savez");
    std::vector<NamedTensor> tensors;
    UniqueNames names;
    for (const ZipEntry& entry : read_zip(file)) {
      std::string name = entry.name;
      if (name.ends_with(extension)) name.resize(name.size() - extension.size());
      require(names.claim(name) == name, "it has two arrays named {}", quote(name));
      const std::string bytes = entry.content();
      tensors.push_back({name, at("array " + quote(name), [&] { return read_npy(bytes); })});
    }
    return tensors;
  });
}

void write_npz(const Path& path, const std::vector<NamedTensor>& tensors) {
  UniqueNames names;
  write_zip(OutputFile(path), map(tensors, [&](const NamedTensor& named) {
              return NamedBytes{names.claim(printable(named.name)).append(extension), npy_bytes(named.tensor)};
            }));
}

}  // namespace graphmill
