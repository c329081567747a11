#include "frontends/coreml/literals.h"

#include "formats/coreml/package.h"
#include "proto/mil.pb.h"
#include "support/text.h"

namespace graphmill::from_coreml {
namespace {

Dim read_size(const mil::Dimension& size) {
  if (!size.has_constant()) return Dim::unknown();
  require(size.constant().size() <= largest_dim, "a size of {} is too large", size.constant().size());
  return static_cast<int64_t>(size.constant().size());
}

Type read_tensor_type(const mil::TensorType& type) {
  if (type.datatype() == mil::STRING) return {};
  const std::optional<DType> dtype = coreml::dtype_of_mil_code(type.datatype());
  if (!dtype) fail("the element type {} is unknown", static_cast<int>(type.datatype()));
  const auto is_variadic = [](const mil::Dimension& size) { return size.unknown().variadic(); };
  if (type.rank() < 0 || std::ranges::any_of(type.dimensions(), is_variadic)) return Type::unranked(*dtype);
  require(type.rank() == type.dimensions_size(), "a type of rank {} has {}", type.rank(),
          counted(type.dimensions_size(), "size"));
  return {*dtype, map(type.dimensions(), read_size)};
}

template <class T, class Field>
Tensor tensor_of(const Field& field, const Ints& shape) {
  require(field.values_size() == element_count(shape), "a constant of shape {} has {}", shape,
          counted(field.values_size(), "element"));
  return Tensor::of<T>(shape, {field.values().begin(), field.values().end()});
}

Tensor read_tensor(const mil::TensorValue& value, DType dtype, const Ints& shape) {
  switch (value.value_case()) {
    case mil::TensorValue::kFloats: return tensor_of<float>(value.floats(), shape).cast(dtype);
    case mil::TensorValue::kDoubles: return tensor_of<double>(value.doubles(), shape).cast(dtype);
    case mil::TensorValue::kInts: return tensor_of<std::int32_t>(value.ints(), shape).cast(dtype);
    case mil::TensorValue::kLongInts: return tensor_of<int64_t>(value.longints(), shape).cast(dtype);
    case mil::TensorValue::kBools: return tensor_of<bool>(value.bools(), shape).cast(dtype);
    default: return from_packed_bytes(value.bytes().values(), dtype, shape);
  }
}

Texts spellings(const mil::TensorValue& value) {
  Texts texts(value.strings().values().begin(), value.strings().values().end());
  for (const int64_t number : value.longints().values()) texts.push_back(fmt::to_string(number));
  for (const int64_t number : value.ints().values()) texts.push_back(fmt::to_string(number));
  return texts;
}

}  // namespace

Type read_type(const mil::ValueType& type) {
  if (type.has_tensortype()) return read_tensor_type(type.tensortype());
  if (type.has_statetype()) return read_type(type.statetype().wrappedtype());
  const Type element = type.has_listtype() ? read_type(type.listtype().type()) : Type();
  return element.is_tensor() ? Type::list(element, Dim::unknown()) : Type();
}

std::variant<Constant, Texts> Literals::read(const mil::Value& value) {
  const mil::Value::ImmediateValue& immediate = value.immediatevalue();
  if (immediate.tensor().has_strings()) return spellings(immediate.tensor());
  if (immediate.has_list()) {
    Texts items;
    for (const mil::Value& item : immediate.list().values())
      items = joined(std::move(items), spellings(item.immediatevalue().tensor()));
    return items;
  }
  const Type type = read_type(value.type());
  require(type.is_fixed(), "a constant cannot have the type {}", type);
  if (!value.has_blobfilevalue()) return Constant(read_tensor(immediate.tensor(), type.dtype(), fixed(type.shape())));
  const mil::Value::BlobFileValue& blob = value.blobfilevalue();
  const std::tuple key{blob.filename(), blob.offset(), type.dtype(), fixed(type.shape())};
  if (!blobs_.contains(key))
    blobs_.emplace(key,
                   coreml::read_blob(weight_file(blob.filename()), blob.offset(), type.dtype(), fixed(type.shape())));
  return blobs_.at(key);
}

const std::shared_ptr<const InputFile>& Literals::weight_file(const std::string& name) {
  std::shared_ptr<const InputFile>& file = files_[name];
  require(name.starts_with(coreml::model_folder_prefix), "the weight file {} is not in the package", quote(name));
  if (!file) file = InputFile::open(side_file_of(model_file_, name.substr(coreml::model_folder_prefix.size())));
  return file;
}

}  // namespace graphmill::from_coreml
