#include "ops/indexing.h"

#include "ops/algebra.h"
#include "ops/pointwise.h"

namespace graphmill::ops {
namespace {

int64_t checked(int64_t index, int64_t size) {
  require(index >= -size && index < size, "the index {} is out of range for a size of {}", index, size);
  return index < 0 ? index + size : index;
}

Shape gathered_shape(const Op& op) {
  const Dim& size = op.shape()[op.axis()];
  if (op.is_constant("indices") && op.constant("indices").is_in_memory() && size.is_constant()) {
    for (const int64_t index : op.ints("indices")) checked(index, size.value());
  }
  return joined(joined(sublist(op.shape(), 0, op.axis()), op.shape("indices")), sublist(op.shape(), op.axis() + 1));
}

Tensor gather_kernel(const Op& op) {
  const Constant& x = op.constant();
  const AxisSplit table(x.shape(), op.axis());
  const Ints rows = op.ints("indices");
  Ints offsets;
  for (int64_t o = 0; o < table.outer; ++o) {
    for (const int64_t row : rows) offsets.push_back(table.offset(o, checked(row, table.length), 0));
  }
  constexpr int64_t elements_per_read = 1024;  // what a read costs, in elements copied
  if (x.is_in_memory() || std::ssize(offsets) * elements_per_read > x.size() || offsets.empty()) {
    return gathered(x.load(), offsets, table.inner, result_shape(op));
  }
  // A few rows of a large embedding: the rest stays on disk.
  return concatenated(map(offsets, [&](int64_t offset) { return x.read(offset, table.inner); }), 0)
      .reshaped(result_shape(op));
}

/// The runs of `x` that the indices name.
struct Places {
  Ints offsets;
  int64_t run;
};

Shape along_axis_shape(const Op& op) {
  expect_rank(op, "indices", op.rank());
  for (const int64_t axis : iota(0, op.rank("indices"))) {
    require(axis == op.axis() || !surely_at_most(op.shape()[axis] + 1, op.shape("indices")[axis]),
            "indices {} are longer than {} on axis {}", op.shape("indices"), op.type(), axis);
  }
  return op.shape("indices");
}

Places along_axis_places(const Op& op) {
  const Ints sizes = fixed(op.shape());
  const Ints walked = fixed(op.shape("indices"));
  const int64_t axis = op.axis();
  Ints strides = row_major_strides(sizes);
  const int64_t step = std::exchange(strides[axis], 0);
  Ints offsets = op.ints("indices");
  for_each_run(walked, strides, strides, [&](const Run& run) {
    for (int64_t i = 0; i < run.length; ++i) {
      int64_t& place = offsets[run.first + i];
      place = run.offset[0] + i * run.step[0] + checked(place, sizes[axis]) * step;
    }
  });
  return {offsets, 1};
}

int64_t batch_rank(const Op& op) { return op.is(gather_nd) ? op.integer("batch_dims") : 0; }

Shape nd_shape(const Op& op) {
  const int64_t batch = batch_rank(op);
  const int64_t depth = op.type("indices").dim(-1).value();
  require(batch >= 0 && batch < op.rank("indices") && batch + depth <= op.rank() &&
              may_equal(sublist(op.shape(), 0, batch), sublist(op.shape("indices"), 0, batch)),
          "indices {} do not fit {}", op.shape("indices"), op.type());
  return joined(sublist(op.shape("indices"), 0, -1), sublist(op.shape(), batch + depth));
}

Places nd_places(const Op& op) {
  const Ints sizes = fixed(op.shape());
  const Ints walked = fixed(op.shape("indices"));
  const Ints coordinates = op.ints("indices");
  const int64_t batch = batch_rank(op);
  const int64_t depth = walked.back();
  const int64_t per_batch = element_count(sublist(walked, batch, -1));
  Places places{iota(0, element_count(sublist(walked, 0, -1))), element_count(sublist(sizes, batch + depth))};
  for (int64_t& place : places.offsets) {
    int64_t row = place / per_batch;
    for (int64_t i = 0; i < depth; ++i)
      row = row * sizes[batch + i] + checked(coordinates[place * depth + i], sizes[batch + i]);
    place = row * places.run;
  }
  return places;
}

/// Folds the indexed axes into one, for a plain gather.
Expr gather_nd_by_rows(Rewriter& op) {
  const int64_t batch = batch_rank(*op);
  const Expr coordinates = cast_to(op["indices"], DType::Int64);
  const int64_t end = batch + coordinates.dim(-1).value();
  const Shape leading = sublist(op->shape(), 0, batch);
  Expr row = batch == 0
                 ? Expr()
                 : reshaped(positions(op, product(leading)), joined(leading, Shape(coordinates.rank() - 1 - batch, 1)));
  for (const int64_t axis : iota(batch, end)) {
    const Expr coordinate = wrapped(gathered(coordinates, axis - batch, -1), op->shape()[axis]);
    row = row ? row * size_value(op, op->shape()[axis]) + coordinate : coordinate;
  }
  return gathered(reshaped(op["x"], joined({product(sublist(op->shape(), 0, end))}, sublist(op->shape(), end))), row,
                  0);
}

OpDef::Kernel reading(Places (*find)(const Op&)) {
  return [find](const Op& op) {
    const Places places = find(op);
    return gathered(op.tensor(), places.offsets, places.run, result_shape(op));
  };
}

template <class T>
T combined(std::string_view mode, T old, T update) {
  if (mode == "update") return update;
  if (mode == "add") return wrapping<std::plus<>>(old, update);
  if (mode == "mul") return wrapping<std::multiplies<>>(old, update);
  return mode == "max" ? greater_of(old, update) : lesser_of(old, update);
}

OpDef scatter(std::string name, std::vector<AttributeSpec> attributes, Shape (*update_shape)(const Op&),
              Places (*find)(const Op&)) {
  attributes.push_back(choice("mode", {"update", "add", "mul", "max", "min"}));
  return {
      .name = std::move(name),
      .operands = {data("x"), indices("indices"), data("updates")},
      .attributes = std::move(attributes),
      .infer =
          [update_shape](const Op& op) {
            const Type updates = tensor_type(op.dtype(), [&] { return update_shape(op); });
            if (updates.has_rank()) expect_shape(op, "updates", updates.shape());
            return same_type(op);
          },
      .kernel =
          [find](const Op& op) {
            const Tensor result = widened(op).copy();
            const Tensor updates = widened(op, "updates");
            const Places places = find(op);
            const std::string_view mode = op.text("mode");
            with_compute_type(op.dtype(), [&]<class T>(T) {
              const T* update = updates.data<T>().data();
              for (const int64_t offset : places.offsets) {
                for (T& element : result.data<T>().subspan(offset, places.run))
                  element = combined(mode, element, *update++);
              }
            });
            return result;
          },
  };
}

Tensor non_zero_kernel(const Op& op) {
  const Tensor x = op.tensor().cast(DType::Bool);
  Ints found;
  Ints index(x.rank());
  for (const bool is_set : x.data<bool>()) {
    if (is_set) found.insert(found.end(), index.begin(), index.end());
    advance(index, x.shape());
  }
  return Tensor::of({std::ranges::count(x.data<bool>(), true), x.rank()}, found);
}

Shape updated_shape(const Op& op) {
  expect_rank(op, "update", op.rank());
  for (const char* bound : {"begin", "end"}) expect_shape(op, bound, {op.rank()});
  return op.shape();
}

Tensor update_kernel(const Op& op) {
  const Tensor result = op.tensor().copy();
  const Tensor update = op.tensor("update");
  const Ints strides = row_major_strides(result.shape());
  const Ints begins = op.ints("begin");
  const Ints ends = op.ints("end");
  int64_t corner = 0;
  for (int64_t axis = 0; axis < result.rank(); ++axis) {
    const int64_t size = result.shape()[axis];
    const int64_t first = begins[axis] + (begins[axis] < 0 ? size : 0);
    const int64_t last = ends[axis] + (ends[axis] < 0 ? size : 0);
    require(first >= 0 && std::min(last, size) - first == update.shape()[axis],
            "an update of the shape {} does not fit {} from {} to {}", update.shape(), result.shape(), begins, ends);
    corner += first * strides[axis];
  }
  const int width = byte_width(result.dtype());
  for_each_run(update.shape(), strides, strides, [&](const Run& run) {
    const int64_t piece = run.step[0] == 1 ? run.length : 1;
    for (int64_t done = 0; done < run.length; done += piece) {
      std::ranges::copy(update.bytes().subspan((run.first + done) * width, piece * width),
                        result.bytes().subspan((corner + run.offset[0] + done * run.step[0]) * width).begin());
    }
  });
  return result;
}

Expr update_by_select(Rewriter& op) {
  const Expr x = op["x"];
  Expr update = op["update"];
  Expr is_inside = op.scalar(1, DType::Bool);
  for (const int64_t axis : iota(0, x.rank())) {
    if (update.dim(axis) == x.dim(axis)) continue;
    const Expr first = wrapped(cast_to(gathered(op["begin"], axis, 0), DType::Int64), x.dim(axis));
    const Expr place = positions(op, x.dim(axis)) - first;
    const Expr last = size_value(op, update.dim(axis) - 1);
    is_inside = is_inside & along((place >= 0) & (place <= last), axis, x.rank());
    update = gathered(update, clip(place, 0, last), axis);
  }
  return select(is_inside, update, x);
}

}  // namespace

const OpDef gather{
    .name = "gather",
    .operands = {data("x"), indices("indices")},
    .attributes = {{"axis", 0}},
    .infer = shaped(gathered_shape),
    .kernel = gather_kernel,
    .moves_data = true,
};

const OpDef gather_along_axis{
    .name = "gather_along_axis",
    .operands = {data("x"), indices("indices")},
    .attributes = {{"axis", 0}},
    .infer = shaped(along_axis_shape),
    .kernel = reading(along_axis_places),
    .moves_data = true,
};

const OpDef gather_nd{
    .name = "gather_nd",
    .operands = {data("x"), indices("indices")},
    .attributes = {{"batch_dims", 0}},
    .infer = shaped(nd_shape),
    .kernel = reading(nd_places),
    .decompose = gather_nd_by_rows,
    .moves_data = true,
};

const OpDef scatter_along_axis = scatter("scatter_along_axis", {{"axis", 0}}, along_axis_shape, along_axis_places);
const OpDef scatter_nd = scatter("scatter_nd", {}, nd_shape, nd_places);

const OpDef slice_update{
    .name = "slice_update",
    .operands = {data("x"), data("update"), indices("begin"), indices("end")},
    .infer = shaped(updated_shape),
    .kernel = update_kernel,
    .decompose = update_by_select,
    .moves_data = true,
};

const OpDef non_zero{
    .name = "non_zero",
    .operands = {data("x")},
    .infer = shaped(DType::Int64, [](const Op& op) { return Shape{Dim::unknown(), op.rank()}; }),
    .kernel = non_zero_kernel,
};

void add_indexing_ops(OpTable& table) {
  table.add("indexing", {gather, gather_along_axis, gather_nd, scatter_along_axis, scatter_nd, slice_update, non_zero});
}

}  // namespace graphmill::ops
