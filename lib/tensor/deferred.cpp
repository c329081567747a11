#include "tensor/deferred.h"

#include <numeric>

#include "support/fingerprint.h"
#include "tensor/strided.h"
#include "tensor/vector_kernels.h"

namespace graphmill::deferred {
namespace {

/// The derivation of what `step` makes of `input`. It is empty if either is.
std::string derived(const Constant& input, const std::string& step) {
  const std::string before = step.empty() ? "" : input.source().derivation();
  return before.empty() ? "" : fmt::format("{} | {}", before, step);
}

class InFile final : public Constant::Source {
 public:
  InFile(std::shared_ptr<const InputFile> file, std::uint64_t offset, DType dtype)
      : file_(std::move(file)), offset_(offset), dtype_(dtype) {}

  void read(int64_t first, int64_t count, std::byte* out) const override {
    const int64_t first_bit = first * bit_width(dtype_);
    const auto length = static_cast<std::size_t>(packed_size(dtype_, first + count) - first_bit / 8);
    if (bit_width(dtype_) < 8) {
      std::vector<std::byte> packed(length);
      file_->read(offset_ + first_bit / 8, packed);
      return unpack_bits(dtype_, packed.data(), first_bit % 8, out, count);
    }
    file_->read(offset_ + first_bit / 8, {out, length});
    if (dtype_ == DType::Bool) convert_elements(DType::UInt8, out, DType::Bool, out, count);  // a file may hold a 2
  }
  std::string derivation() const override {
    return fmt::format("{} at {} of {:?}", dtype_, offset_, file_->path().string());
  }

 private:
  std::shared_ptr<const InputFile> file_;
  std::uint64_t offset_;
  DType dtype_;
};

class Encoded final : public Constant::Source {
 public:
  Encoded(Constant input, Encoder encoder, std::string rule)
      : input_(std::move(input)), encoder_(std::move(encoder)), rule_(std::move(rule)) {}

  /// How many encoders a read of `constant` goes through.
  static int depth_of(const Constant& constant) {
    const auto* encoded = dynamic_cast<const Encoded*>(&constant.source());
    return encoded ? 1 + depth_of(encoded->input_) : 0;
  }

  void read(int64_t first, int64_t count, std::byte* out) const override {
    encoder_(first, input_.read(first, count), out);
  }
  int64_t chunk_size() const override { return input_.source().chunk_size(); }
  std::string derivation() const override { return derived(input_, rule_); }

 private:
  Constant input_;
  Encoder encoder_;
  std::string rule_;
};

/// A chunk is a few columns of the matrix, which are read in bands of rows and turned while they are in the cache.
class TransposedMatrix final : public Constant::Source {
 public:
  explicit TransposedMatrix(Constant matrix)
      : matrix_(std::move(matrix)), rows_(matrix_.shape()[0]), columns_(matrix_.shape()[1]) {}

  const Constant& matrix() const { return matrix_; }

  void read(int64_t first, int64_t count, std::byte* out) const override {
    const int width = byte_width(matrix_.dtype());
    for (const int64_t end = first + count; first < end;) {
      const int64_t top = first % rows_;
      const int64_t height = std::min(rows_ - top, end - first);
      const int64_t columns = height == rows_ ? (end - first) / rows_ : 1;
      read_block(top, height, first / rows_, columns, out);
      first += height * columns;
      out += height * columns * width;
    }
  }

  int64_t chunk_size() const override {
    // Each row costs a system call, so take pieces of the rows that are long enough to pay for it.
    constexpr int64_t long_enough = 2048;
    const int64_t most_elements =
        std::clamp<int64_t>(rows_ * long_enough, default_chunk, (1 << 24) / std::max(byte_width(matrix_.dtype()), 2));
    return rows_ * std::max<int64_t>(most_elements / rows_ / 8, 1) * 8;
  }
  std::string derivation() const override { return derived(matrix_, fmt::format("transpose {}", matrix_.shape())); }

 private:
  void read_block(int64_t top, int64_t height, int64_t left, int64_t columns, std::byte* out) const {
    const int width = byte_width(matrix_.dtype());
    const int64_t band_rows = std::min(height, std::max<int64_t>(default_chunk / columns / 64, 1) * 64);
    const Tensor band = Tensor::uninitialised(matrix_.dtype(), {band_rows, columns});
    for (int64_t done = 0; done < height; done += band_rows) {
      const int64_t rows = std::min(band_rows, height - done);
      const int64_t rows_per_read = columns == columns_ ? rows : 1;
      for (int64_t row = 0; row < rows; row += rows_per_read) {
        matrix_.source().read((top + done + row) * columns_ + left, rows_per_read * columns,
                              band.bytes().data() + row * columns * width);
      }
      transpose_matrix(band.bytes().data(), columns, out + done * width, height, rows, columns, width);
    }
  }

  Constant matrix_;
  int64_t rows_;
  int64_t columns_;
};

/// Consecutive elements of another constant.
class Stretch final : public Constant::Source {
 public:
  Stretch(Constant input, int64_t offset) : input_(std::move(input)), offset_(offset) {}

  void read(int64_t first, int64_t count, std::byte* out) const override {
    input_.source().read(offset_ + first, count, out);
  }
  int64_t chunk_size() const override { return input_.source().chunk_size(); }
  std::string derivation() const override { return derived(input_, fmt::format("from {}", offset_)); }

 private:
  Constant input_;
  int64_t offset_;
};

/// The walk of a view, in as few axes as can describe it.
struct Walk {
  Walk(const Ints& view_shape, const Ints& view_strides) {
    for (std::size_t axis = 0; axis < view_shape.size(); ++axis) {
      if (view_shape[axis] == 1) continue;
      if (!shape.empty() && strides.back() == view_shape[axis] * view_strides[axis]) {
        shape.back() *= view_shape[axis];
        strides.back() = view_strides[axis];
      } else {
        shape.push_back(view_shape[axis]);
        strides.push_back(view_strides[axis]);
      }
    }
  }

  bool is_contiguous() const { return shape.empty() || strides == Ints{1}; }
  bool transposes_matrix() const { return shape.size() == 2 && strides == Ints{1, shape[0]}; }

  Ints shape;
  Ints strides;
};

/// Any other view. A row is what it has at one position of its first axis. Rows are read whole, with all that lies
/// between their elements.
class Strided final : public Constant::Source {
 public:
  Strided(Constant input, Walk walk, int64_t offset)
      : input_(std::move(input)),
        walk_(std::move(walk)),
        offset_(offset),
        row_size_(element_count(sublist(walk_.shape, 1))) {
    for (std::size_t axis = 1; axis < walk_.shape.size(); ++axis)
      row_extent_ += (walk_.shape[axis] - 1) * walk_.strides[axis];
  }

  void read(int64_t first, int64_t count, std::byte* out) const override {
    const int64_t top = first / row_size_;
    const int64_t rows = (first + count - 1) / row_size_ + 1 - top;
    const int64_t extent = (rows - 1) * walk_.strides[0] + row_extent_;
    const Tensor covered =
        extent == input_.size() ? input_.load() : input_.read(offset_ + top * walk_.strides[0], extent);
    const Tensor dense = strided_copy(covered, joined({rows}, sublist(walk_.shape, 1)), walk_.strides);
    Constant(dense).source().read(first % row_size_, count, out);
  }

  /// Where rows interleave, reading one costs as much as reading many. So a chunk is as large as what a row covers.
  int64_t chunk_size() const override {
    const int64_t wanted = std::max(input_.source().chunk_size(), row_extent_);
    const int64_t rows = (wanted - 1) / std::max(row_size_, walk_.strides[0]) + 1;
    const int64_t whole_bytes = std::lcm(row_size_, 8);
    return (rows * row_size_ + whole_bytes - 1) / whole_bytes * whole_bytes;
  }
  std::string derivation() const override {
    return derived(input_, fmt::format("view {} by {} from {}", walk_.shape, walk_.strides, offset_));
  }

 private:
  Constant input_;
  Walk walk_;
  int64_t offset_;
  int64_t row_size_;
  int64_t row_extent_ = 1;  // from its first element to past its last, in the input
};

Constant defer(DType dtype, Ints shape, std::shared_ptr<const Constant::Source> source) {
  constexpr int64_t largest_computed_at_once = 256;
  Constant constant(dtype, std::move(shape), std::move(source));
  return constant.size() <= largest_computed_at_once ? constant.load() : constant;
}

Constant stretch(const Constant& x, int64_t offset, const Ints& shape) {
  if (element_count(shape) == x.size()) return x.reshaped(shape);
  return defer(x.dtype(), shape, std::make_shared<Stretch>(x, offset));
}

Constant transposed_matrix(const Constant& matrix, const Ints& shape) {
  const auto* turned = dynamic_cast<const TransposedMatrix*>(&matrix.source());
  if (turned && turned->matrix().shape()[1] == matrix.shape()[0]) return turned->matrix().reshaped(shape);
  return defer(matrix.dtype(), shape, std::make_shared<TransposedMatrix>(matrix));
}

/// Whether a view that has elements lies within `size` of them. It divides, since a product might overflow.
bool lies_within(int64_t size, const Ints& shape, const Ints& strides, int64_t offset) {
  if (offset < 0 || offset >= size) return false;
  int64_t room = size - 1 - offset;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) continue;
    if (strides[axis] < 0 || strides[axis] > room / (shape[axis] - 1)) return false;
    room -= (shape[axis] - 1) * strides[axis];
  }
  return true;
}

template <class T>
void scale_chunk(int64_t first, std::span<T> values, int64_t inner, const std::vector<T>& factors) {
  for (int64_t done = 0; done < std::ssize(values);) {
    const int64_t run = std::min(inner - (first + done) % inner, std::ssize(values) - done);
    const T factor = factors[(first + done) / inner % factors.size()];
    for (T& value : values.subspan(done, run)) value *= factor;
    done += run;
  }
}

}  // namespace

Constant in_file(std::shared_ptr<const InputFile> file, std::uint64_t offset, DType dtype, Ints shape) {
  const std::uint64_t length = packed_size(dtype, element_count(shape));
  if (offset > file->size() || length > file->size() - offset) {
    fail("{} bytes are needed at offset {}, but {} has only {}; was it copied whole?", length, offset,
         file->path().string(), file->size());
  }
  return defer(dtype, std::move(shape), std::make_shared<InFile>(std::move(file), offset, dtype));
}

bool is_in_file(const Constant& x) { return dynamic_cast<const InFile*>(&x.source()) != nullptr; }

bool is_transposed_matrix(const Constant& x) {
  const auto* turned = dynamic_cast<const TransposedMatrix*>(&x.source());
  return turned && x.shape() == picked(turned->matrix().shape(), Ints{1, 0});
}

std::string fingerprint(const Tensor& x) {
  const std::string_view bytes(reinterpret_cast<const char*>(x.bytes().data()), x.bytes().size());
  return fmt::format("{} {}", x.dtype(), hash_of_text(bytes));
}

Constant encoded(const Constant& x, DType dtype, Encoder encoder, std::string rule) {
  constexpr int deepest = 64;  // reading recurses, and a graph may scale one weight any number of times
  const Constant input = Encoded::depth_of(x) < deepest ? x : x.load();
  return defer(dtype, x.shape(), std::make_shared<Encoded>(input, std::move(encoder), std::move(rule)));
}

Constant before_transposing(const Constant& x, const std::function<Constant(const Constant&)>& change) {
  const auto* turned = dynamic_cast<const TransposedMatrix*>(&x.source());
  return turned ? transposed(change(turned->matrix()), {1, 0}).reshaped(x.shape()) : change(x);
}

Constant cast(const Constant& x, DType dtype, Overflow overflow) {
  if (dtype == x.dtype() && overflow != Overflow::Saturate) return x;
  const auto convert = [=](int64_t, const Tensor& chunk, std::byte* out) {
    convert_elements(chunk.dtype(), chunk.bytes().data(), dtype, out, chunk.size(), overflow);
  };
  const std::string rule = fmt::format("cast {} {}", dtype, fmt::underlying(overflow));
  return before_transposing(x, [&](const Constant& plain) { return encoded(plain, dtype, convert, rule); });
}

Constant strided(const Constant& x, const Ints& shape, const Ints& strides, int64_t offset) {
  if (element_count(shape) == 0) return Tensor(x.dtype(), shape);
  require(strides.size() == shape.size() && lies_within(x.size(), shape, strides, offset),
          "a view of shape {} with strides {} at offset {} does not lie within its {} elements", shape, strides, offset,
          x.size());
  const Walk walk(shape, strides);
  if (walk.is_contiguous()) return stretch(x, offset, shape);
  if (walk.transposes_matrix()) return transposed_matrix(stretch(x, offset, {walk.shape[1], walk.shape[0]}), shape);
  return defer(x.dtype(), shape, std::make_shared<Strided>(x, walk, offset));
}

Constant transposed(const Constant& x, const Ints& perm) {
  return strided(x, picked(x.shape(), perm), picked(row_major_strides(x.shape()), perm));
}

Constant scaled(const Constant& x, int64_t axis, const Tensor& factors) {
  const int64_t inner = factors.size() == 1 ? x.size() : AxisSplit(x.shape(), axis).inner;
  const std::string rule = fmt::format("scale each {} by {}", inner, fingerprint(factors));
  return with_float_type(x.dtype(), [&]<class T>(T) {
    const auto scale = [inner, values = factors.values<T>()](int64_t first, const Tensor& chunk, std::byte* out) {
      const Tensor wide = chunk.cast(dtype_of<T>());
      scale_chunk(first, wide.data<T>(), inner, values);
      convert_elements(wide.dtype(), wide.bytes().data(), chunk.dtype(), out, chunk.size());
    };
    return encoded(x, x.dtype(), scale, rule);
  });
}

}  // namespace graphmill::deferred
