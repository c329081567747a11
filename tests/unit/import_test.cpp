#include "formats/binary/wire_format.h"
#include "import/foreign_files.h"
#include "import/layouts.h"
#include "import/numpy_indexing.h"
#include "import/promotion.h"
#include "import/protobuf_scanner.h"
#include "import/topological_order.h"
#include "ops/algebra.h"
#include "ops/recurrent.h"
#include "unit/formulas.h"

namespace graphmill {
namespace {

Ints order_of(const std::vector<Ints>& producers) {
  return topological_order(
      std::ssize(producers), [&](int64_t node) { return producers[node]; },
      [](int64_t reader, int64_t producer) { fail("{} reads {}", reader, producer); });
}

/// numpy.arange(n).reshape(shape)
Tensor counting(const Ints& shape) { return Tensor::of(shape, iota(0, element_count(shape))); }

}  // namespace

TEST_CASE("a topological order moves only what comes too late") {
  CHECK(order_of({{}, {0}, {}, {1, 2}}) == Ints{0, 1, 2, 3});
  CHECK(order_of({{3}, {}, {}, {2, 2}}) == Ints{2, 3, 0, 1});
  CHECK_THROWS_WITH(order_of({{1}, {2}, {1}}), "2 reads 1");
  CHECK_THROWS_WITH(order_of({{0}}), "0 reads 0");

  const auto ignore = [](int64_t, int64_t) {};
  CHECK(topological_order(3, [](int64_t node) { return Ints{(node + 1) % 3}; }, ignore) == Ints{2, 1, 0});
  constexpr int64_t last = 100'000;  // too deep for a recursion
  CHECK(
      topological_order(last + 1, [](int64_t node) { return Ints(node < last ? 1 : 0, node + 1); }, ignore)[0] == last);
}

TEST_CASE("the protobuf scanner leaves out the large fields that its schema names") {
  const Scratch scratch;
  const std::vector<wire::Field> fields{{"Net", 2, "Blob"}, {"Blob", 1}};
  const wire::Schema schema{"a net", "Net", fields, [](std::uint64_t offset, std::uint64_t length) {
                              return wire::field(3, fmt::format("{}+{}", offset, length));
                            }};
  const auto scanned = [&](std::string_view bytes) {
    return wire::without_weights(InputFile(scratch.write("net", bytes)), schema);
  };
  const std::string large(5000, 'w');
  const std::string name = wire::field(2, "name");
  const std::string others = wire::field(2, wire::field(1, "small")) + wire::field(1, large);
  const std::string net = wire::field(2, wire::field(1, large) + name) + others;
  CHECK(scanned(net) == wire::field(2, wire::field(3, "6+5000") + name) + others);
  CHECK_THROWS_WITH(scanned(net.substr(0, 100)), ContainsSubstring("this is not a net, or it is damaged"));
}

TEST_CASE("a foreign file is named, with what was expected") {
  const Scratch scratch;
  CHECK_THROWS_WITH(refuse_foreign_file(scratch.write("model", "<!DOCTYPE html>"), "a net"),
                    ContainsSubstring("this is a web page, not a net; download"));
  CHECK_THROWS_WITH(refuse_foreign_file(scratch.folder(), "a net"), ContainsSubstring("a folder, not a net"));
  CHECK_NOTHROW(refuse_foreign_file(scratch.write("model", "\x08\x09"), "a net"));
}

TEST_CASE("types promote as by torch.promote_types") {
  using enum DType;
  const std::vector<std::array<DType, 3>> cases{
      {Bool, Bool, Bool},        {Bool, Int8, Int8},           {Bool, Float16, Float16},
      {UInt8, Int8, Int16},      {UInt8, Int32, Int32},        {Int32, Int64, Int64},
      {Int64, Float16, Float16}, {Float16, BFloat16, Float32}, {Float16, Float64, Float64}};
  for (const auto& [a, b, common] : cases) {
    CAPTURE(name_of(a), name_of(b));
    CHECK((common_type(a, b) == common && common_type(b, a) == common));
  }
  CHECK_THROWS_WITH(common_type(UInt64, Int8), ContainsSubstring("no type holds both uint64 and int8"));

  const Tensors results = computed({Tensor::scalar(3, Int32), Tensor::scalar(0.5F)}, [](const Exprs& x) {
    const Exprs same = promoted({x[0], Expr(), x[1]});
    CHECK(!same[1]);
    return same[0] * same[2];
  });
  CHECK(results[0] == Tensor::scalar(1.5F));
}

TEST_CASE("subscripts pick and assign what numpy's do") {
  const auto picked_by = [](const std::vector<Subscript>& axes, const std::vector<int>& begins,
                            const std::vector<int>& ends) {
    return computed({counting({3, 4}), Tensor::vector(begins), Tensor::vector(ends)},
                    [&](const Exprs& x) { return subscripted(x[0], {axes, x[1], x[2]}); })[0];
  };
  const Subscript index{.has_begin = true, .is_index = true};
  CHECK(picked_by({index, {.step = -2}}, {-1, 0}, {0, 0}) == Tensor::vector<int64_t>({11, 9}));        // x[-1, ::-2]
  CHECK(picked_by({{.has_begin = true}, index}, {1, 2}, {0, 0}) == Tensor::vector<int64_t>({6, 10}));  // x[1:, 2]
  CHECK(picked_by({{.has_end = true}}, {9}, {-2}) == counting({1, 4}));                                // x[:-2]

  const Tensors results = computed({counting({2, 3}), Tensor::vector<int64_t>({-7, -8})}, [&](const Exprs& x) {
    return assigned(x[0], {{index, {.step = 2}}, x[0].builder().ints({1, 0})}, x[1]);  // x[1, ::2] = values
  });
  CHECK(results[0] == Tensor::of<int64_t>({2, 3}, {0, 1, 2, -7, 4, -8}));
}

TEST_CASE("a slice by size and a batched take work on run-time positions") {
  const Tensors sliced =
      computed({counting({3, 4}), Tensor::vector<int64_t>({-2, 1}), Tensor::vector<int64_t>({1, -1})},
               [](const Exprs& x) { return sliced_by_size(x[0], x[1], x[2]); });
  CHECK(sliced[0] == Tensor::of<int64_t>({1, 3}, {5, 6, 7}));

  // result[b, row, i] = x[b, row, indices[b, i]]
  const Tensors took = computed({counting({2, 2, 3}), Tensor::of<int64_t>({2, 1}, {2, 0})},
                                [](const Exprs& x) { return taken(x[0], x[1], -1, 1); });
  CHECK(took[0] == Tensor::of<int64_t>({2, 2, 1}, {2, 5, 6, 9}));
}

TEST_CASE("a layer runs on channels that come last") {
  const Tensors results = computed({counting({1, 1, 2, 3})}, [](const Exprs& x) {
    return with_channels_last(x[0], [](const Expr& image) { return sliced(image, 1, 1, 3); });
  });
  CHECK(results[0] == Tensor::of<int64_t>({1, 1, 2, 2}, {1, 2, 4, 5}));
}

TEST_CASE("a recurrent layer runs on a batch that comes first") {
  const Tensor one = Tensor::of<float>({1, 1, 1}, {1});
  const Tensor sequences = Tensor::of<float>({2, 3, 1}, {1, 2, 3, 4, 5, 6});
  const Tensors sums = computed({sequences, one, Tensor::of<float>({2, 1, 1}, {10, 20})}, [](const Exprs& x) {
    return with_batch_first(ops::rnn, {x[0], x[1], x[1], {}, {}, x[2]}, {{"activations", Texts{"Relu"}}});
  });
  CHECK(sums[0] == Tensor::of<float>({2, 3, 1, 1}, {11, 13, 16, 24, 29, 35}));
  CHECK(sums[1] == Tensor::of<float>({2, 1, 1}, {16, 35}));
}

}  // namespace graphmill
