#include "frontends/tflite/tensors.h"

#include "ops/algebra.h"
#include "ops/quantisation.h"
#include "support/text.h"
#include "tensor/deferred.h"
#include "tensor/sparse.h"
#include "tensor/strided.h"

namespace graphmill::from_tflite {
namespace {

using tflite::TensorType;

Ints indices_of(tflite::Indices kind, const void* table) {
  switch (table ? kind : tflite::Indices::NONE) {
    case tflite::Indices::Int32s: return ints_of(static_cast<const tflite::Int32s*>(table)->values());
    case tflite::Indices::UInt16s: return ints_of(static_cast<const tflite::UInt16s*>(table)->values());
    case tflite::Indices::UInt8s: return ints_of(static_cast<const tflite::UInt8s*>(table)->values());
    default: return {};
  }
}

/// A sparse tensor is a tree with a level for each axis, and then for each axis of its blocks. A dense level has every
/// child, and a sparse one lists them.
class SparseLayout {
 public:
  SparseLayout(const tflite::Sparsity& sparsity, const Ints& shape, int64_t value_count) : value_count_(value_count) {
    constexpr int64_t most_levels = 16;
    const Ints order = ints_of(sparsity.traversal_order());
    const Ints block_axes = normal_axes(ints_of(sparsity.block_map()), std::ssize(shape));
    const int64_t count = std::ssize(shape) + std::ssize(block_axes);
    expect(count <= most_levels && std::ranges::is_permutation(order, iota(0, count)) && element_count(shape) > 0);
    Ints sizes = shape;
    Ints strides = row_major_strides(shape);
    for (const int64_t axis : block_axes) {
      const int64_t block =
          element(sparsity.levels(), std::ranges::find(order, std::ssize(sizes)) - order.begin(), "level").size();
      expect(block > 0 && sizes[axis] % block == 0);
      sizes.push_back(block);
      strides.push_back(strides[axis]);
      sizes[axis] /= block;
      strides[axis] *= block;
    }
    for (const int64_t axis : order) {
      const tflite::Level& level = element(sparsity.levels(), std::ssize(levels_), "level");
      levels_.push_back({level.is_sparse(), sizes[axis], strides[axis],
                         indices_of(level.segments_type(), level.segments()),
                         indices_of(level.indices_type(), level.indices())});
      expect(std::ranges::is_sorted(levels_.back().segments));
    }
    visit(0, 0, 0);
    expect(std::ssize(positions) == value_count);
  }

  /// In the dense tensor, of each stored value.
  Ints positions;

 private:
  struct Level {
    bool is_sparse;
    int64_t size;
    int64_t stride;
    Ints segments;
    Ints indices;
  };

  static void expect(bool is_sound) {
    require(is_sound, "its sparse layout is damaged; copy or export the model again");
  }

  void visit(std::size_t depth, int64_t node, int64_t position) {
    if (depth == levels_.size()) {
      expect(std::ssize(positions) < value_count_);
      return positions.push_back(position);
    }
    const auto& [is_sparse, size, stride, segments, indices] = levels_[depth];
    if (!is_sparse) {
      for (int64_t i = 0; i < size; ++i) visit(depth + 1, node * size + i, position + i * stride);
      return;
    }
    expect(node + 1 < std::ssize(segments) && segments[node] >= 0 && segments[node + 1] <= std::ssize(indices));
    for (int64_t child = segments[node]; child < segments[node + 1]; ++child) {
      expect(indices[child] >= 0 && indices[child] < size);
      visit(depth + 1, child, position + indices[child] * stride);
    }
  }

  int64_t value_count_;
  std::vector<Level> levels_;
};

Constant densified(const Tensor& values, const tflite::Sparsity& sparsity, const Ints& shape) {
  const Ints positions = SparseLayout(sparsity, shape, values.size()).positions;
  Ints order = iota(0, values.size());
  std::ranges::sort(order, {}, [&](int64_t i) { return positions[i]; });
  return deferred::sparse(gathered(values, order, 1, values.shape()), picked(positions, order), shape);
}

/// The operands and attributes that `quantize` and `dequantize` share.
struct Grid {
  Grid(const tflite::Tensor& tensor, const Expr& x, DType dtype) {
    const tflite::Quantization& given = *tensor.quantization();
    const std::vector<float> scales(given.scale()->begin(), given.scale()->end());
    Ints zeros = ints_of(given.zero_point());
    if (zeros.size() <= 1) zeros.resize(scales.size(), zeros.empty() ? 0 : zeros[0]);
    require(zeros.size() == scales.size(), "has {} scales and {} zero points", scales.size(), zeros.size());
    const Ints shape = scales.size() == 1 ? Ints() : Ints{std::ssize(scales)};
    scale = x.builder().constant(Tensor::of(shape, scales));
    if (zeros != Ints(zeros.size(), 0))
      zero = x.builder().constant(Tensor::of(shape, zeros).cast(dtype, Overflow::Refuse));
    // Old files give a bias the axis of its weight.
    axis = scales.size() == 1 || x.rank() == 1 ? 0 : given.axis();
  }

  Expr scale;
  Expr zero;
  int64_t axis;
};

Expr dequantised_blocks(const Expr& integers, const tflite::Blocks& blocks, const ModelFile& file,
                        const tflite::SubGraph& graph) {
  require(size_of(blocks.block_shape()) == 0 && blocks.block_size() > 0,
          "only blocks along the last axis are supported");
  const Shape shape = joined(sublist(integers.shape(), 0, -1), {ceil_div(integers.dim(-1), blocks.block_size())});
  const auto parameter = [&](int64_t index, DType dtype) {
    const std::optional<Constant> elements = stored_elements(file, element(graph.tensors(), index, "tensor"));
    require(elements.has_value(), "the scales and zero points of its blocks must be constant");
    return reshaped(integers.builder().constant(deferred::cast(*elements, dtype, Overflow::Refuse)), shape);
  };
  const Expr zero = blocks.zero_points() < 0 ? Expr() : parameter(blocks.zero_points(), integers.dtype());
  return ops::dequantize({integers, parameter(blocks.scales(), DType::Float32), zero},
                         {{"axis", integers.rank() - 1}, {"block_size", blocks.block_size()}});
}

}  // namespace

DType dtype_of(const tflite::Tensor& tensor) {
  const std::string name = lower_case(EnumNameTensorType(tensor.type()));
  switch (tensor.type()) {
    case TensorType::COMPLEX64: return DType::Float32;
    case TensorType::COMPLEX128: return DType::Float64;
    case TensorType::BFLOAT16: return DType::BFloat16;
    case TensorType::FLOAT8_E4M3FN: return DType::Float8E4M3FN;
    case TensorType::FLOAT8_E5M2: return DType::Float8E5M2;
    default:
      if (const std::optional<DType> same = find_dtype(name)) return *same;
      fail("the tensor {} has the type {}, which graphmill does not have", quote(text_of(tensor.name())),
           name.empty() ? std::to_string(static_cast<int>(tensor.type())) : name);
  }
}

bool is_complex(const tflite::Tensor& tensor) {
  return tensor.type() == TensorType::COMPLEX64 || tensor.type() == TensorType::COMPLEX128;
}

Type declared_type(const tflite::Tensor& tensor) {
  require(!is_complex(tensor), "the tensor {} is complex; give its two parts as floats", quote(text_of(tensor.name())));
  const Ints sizes = ints_of(size_of(tensor.shape_signature()) > 0 ? tensor.shape_signature() : tensor.shape());
  return {dtype_of(tensor), map(sizes, [](int64_t size) { return size < 0 ? Dim::unknown() : Dim(size); })};
}

std::optional<Constant> stored_elements(const ModelFile& file, const tflite::Tensor& tensor) {
  require(tensor.external_buffer() == 0, "its elements are in another file; export the model as one file");
  const auto [offset, size] = file.buffer(tensor.buffer());
  const Ints shape = joined(ints_of(tensor.shape()), is_complex(tensor) ? Ints{2} : Ints());
  if (size == 0 && !tensor.sparsity())
    return contains(shape, 0) ? std::optional<Constant>(Tensor(dtype_of(tensor), shape)) : std::nullopt;
  const DType dtype = dtype_of(tensor);
  if (tensor.sparsity()) {
    const auto count = static_cast<int64_t>(std::min(size, file.file()->size()) * 8 / bit_width(dtype));
    return densified(deferred::in_file(file.file(), offset, dtype, {count}).load(), *tensor.sparsity(), shape);
  }
  const std::uint64_t needed = packed_size(dtype, element_count(shape));
  require(size >= needed, "has {} bytes, but {}{} needs {}", size, dtype, shape, needed);
  return deferred::in_file(file.file(), offset, dtype, shape);
}

bool is_quantised(const tflite::Tensor& tensor) {
  const tflite::Quantization* given = tensor.quantization();
  if (!given) return false;
  if (given->scheme_type() != tflite::Scheme::NONE) return true;
  return given->scale() && std::ranges::any_of(*given->scale(), [](float scale) { return scale != 0; }) &&
         is_integer(dtype_of(tensor));
}

Expr dequantised(const Expr& integers, const tflite::Tensor& tensor, const ModelFile& file,
                 const tflite::SubGraph& graph) {
  const tflite::Quantization& given = *tensor.quantization();
  if (given.scheme_as_Blocks()) return dequantised_blocks(integers, *given.scheme_as_Blocks(), file, graph);
  require(given.scheme_type() == tflite::Scheme::NONE, "its scheme of quantisation is not supported");
  const auto [scale, zero, axis] = Grid(tensor, integers, integers.dtype());
  // A bias, a slope or a bound saves nothing as integers, and many ops need it to be a plain constant.
  const bool is_vector = integers->constant() &&
                         (integers->constant()->size() == 1 || contains(integers.shape(), product(integers.shape())));
  if (!is_vector) return ops::dequantize({integers, scale, zero}, {{"axis", axis}});
  const Constant& stored = *integers->constant();
  const auto spread = [&](const Expr& x) {
    return along(cast_to(x, DType::Float32), axis, std::max<int64_t>(stored.rank(), 1));
  };
  const Expr steps = integers.builder().constant(deferred::cast(stored, DType::Float32));
  steps->weight_name = integers->weight_name;
  return (zero ? steps - spread(zero) : steps) * spread(scale);
}

Expr quantised(const Expr& reals, const tflite::Tensor& tensor) {
  require(tensor.quantization()->scheme_type() == tflite::Scheme::NONE,
          "its result's scheme of quantisation is not supported");
  const auto [scale, zero, axis] = Grid(tensor, reals, dtype_of(tensor));
  return ops::quantize({cast_to(reals, DType::Float32), scale, zero}, {{"axis", axis}, {"dtype", dtype_of(tensor)}});
}

}  // namespace graphmill::from_tflite
