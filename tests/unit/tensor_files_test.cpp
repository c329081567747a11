#include <onnx/onnx_pb.h>

#include "formats/binary/little_endian.h"
#include "formats/onnx/tensor_proto.h"
#include "formats/tensors/data_set.h"
#include "formats/tensors/npz.h"
#include "formats/tensors/safetensors.h"
#include "unit/testing.h"

namespace graphmill {

TEST_CASE("safetensors keeps every type") {
  const Scratch scratch;
  NamedConstants constants{{"scalar", Tensor::scalar(1.5)}, {"empty \"one\"", Tensor()}};
  for (const DType dtype : all_dtypes()) constants.emplace(name_of(dtype), random_bits(dtype, {3, 111}));
  write_safetensors(scratch / "w", constants);
  CHECK(read_safetensors(scratch / "w") == constants);
  CHECK(!read_safetensors(scratch / "w").at("fp32").is_in_memory());
}

TEST_CASE("a safetensors header is checked") {
  const Scratch scratch;
  const auto read = [&](const std::string& entry) {
    const std::string header = "{\"w\": {" + entry + "}}";
    return read_safetensors(scratch.write("w", little_endian(header.size(), 8) + header + "\1\2\3\4"));
  };
  CHECK(read(R"("dtype": "I16", "shape": [2], "data_offsets": [0, 4])").at("w") ==
        Tensor::vector<std::int16_t>({0x201, 0x403}));
  CHECK_THROWS_WITH(read(R"("dtype": "I16", "shape": [3], "data_offsets": [0, 4])"), ContainsSubstring("do not span"));
  CHECK_THROWS_WITH(read(R"("dtype": "I16", "shape": [2], "data_offsets": [2, 6])"), ContainsSubstring("past the end"));
  CHECK_THROWS_WITH(read(R"("dtype": "C64", "shape": [], "data_offsets": [0, 4])"), ContainsSubstring("C64"));
  CHECK_THROWS_WITH(read_safetensors(scratch.write("w", "<html></html>")), ContainsSubstring("not a whole"));
}

TEST_CASE("a TensorProto is read from each of its fields") {
  onnx::TensorProto proto;
  proto.set_name("w");
  proto.add_dims(3);
  const auto read_as = [&](onnx::TensorProto::DataType type) {
    proto.set_data_type(type);
    return read_tensor_proto(proto).values<double>();
  };
  for (const int number : {0x3C00, 0xC000, 0}) proto.add_int32_data(number);
  for (const unsigned number : {1U, 2U, 0xFFFFFFFFU}) proto.add_uint64_data(number);
  CHECK(read_as(proto.FLOAT16) == std::vector<double>{1, -2, 0});
  CHECK(read_as(proto.INT16) == std::vector<double>{15360, -16384, 0});
  CHECK(read_as(proto.UINT32) == std::vector<double>{1, 2, 4294967295});
  CHECK_THROWS_WITH(read_as(proto.FLOAT), ContainsSubstring("tensor \"w\": its data has 0 bytes"));
  CHECK_THROWS_WITH(read_as(proto.STRING), ContainsSubstring("string is not supported"));
  proto.clear_int32_data();
  for (const int pair : {0xE1, 0x07}) proto.add_int32_data(pair);
  CHECK(read_as(proto.INT4) == std::vector<double>{1, -2, 7});
  proto.set_raw_data("\x24");
  CHECK(read_as(proto.INT2) == std::vector<double>{0, 1, -2});
}

TEST_CASE("outputs replace those of a folder, and nothing else in it") {
  const Scratch scratch;
  const Tensor x = random_bits(DType::UInt4, {3, 5});
  write_outputs(scratch / "data", {{"a", x}, {"b", x}, {"c", x}});
  rename(scratch / "data/output_2.pb", scratch / "data/input_0.pb");
  write_outputs(scratch / "data", {{"d", x}});
  const DataSet data = read_data_set(scratch / "data");
  REQUIRE((data.inputs.size() == 1 && data.outputs.size() == 1));
  CHECK((data.inputs[0].name == "c" && data.outputs[0].name == "d" && data.outputs[0].tensor == x));
  CHECK_THROWS_WITH(write_outputs(scratch.write("notes", ""), {}), ContainsSubstring("does not end in .npz"));
}

TEST_CASE("an npz keeps every value, and damage to it is found") {
  const Scratch scratch;
  for (const DType dtype : all_dtypes()) {
    const Tensor x = Tensor::of<int>({2, 1}, {1, 4}).cast(dtype);
    write_outputs(scratch / "x.npz", {{"a/b", x}});
    const NamedTensor read = read_data_set(scratch / "x.npz").inputs.at(0);
    CHECK((read.name == "a/b" && read.tensor.cast(dtype) == x));
  }
  std::string bytes = read_file(scratch / "x.npz");
  CHECK_THROWS_WITH(read_npz(scratch.write("x.npz", bytes.substr(0, 200))), ContainsSubstring("cut short"));
  bytes[190] ^= 1;
  CHECK_THROWS_WITH(read_npz(scratch.write("x.npz", bytes)), ContainsSubstring("damaged"));
}

}  // namespace graphmill
