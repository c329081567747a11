#include "frontends/tensorflow/messages.h"

#include "formats/binary/protobuf.h"
#include "formats/binary/wire_format.h"
#include "formats/text/text_file.h"
#include "frontends/tensorflow/recognition.h"
#include "import/protobuf_scanner.h"
#include "support/text.h"
#include "tensor/deferred.h"

namespace graphmill::from_tensorflow {
namespace {

constexpr auto fields_to_weights = std::to_array<wire::Field>({
    {"SavedModel", 2, "MetaGraph"},
    {"MetaGraph", 2, "GraphDef"},
    {"GraphDef", 1, "Node"},
    {"GraphDef", 2, "Library"},
    {"Library", 1, "Function"},
    {"Function", 3, "Node"},
    {"Node", 5, "Attr"},
    {"Attr", 2, "Value"},
    {"Value", 8, "Tensor"},
    {"Tensor", 4},
});

std::string content_reference(std::uint64_t offset, std::uint64_t length) {
  tf::TensorProto fields;
  fields.set_content_offset(offset);
  fields.set_content_length(length);
  return fields.SerializeAsString();
}

void parse(const InputFile& file, google::protobuf::Message& message, std::string_view root) {
  constexpr std::uint64_t head_size = 4096;
  const std::string name = fmt::format("TensorFlow {}", root);
  if (is_text_form(file.text(0, head_size)))
    return wire::parse_text(decode_text(file.text()), message, name, wire::Coverage::Partial);
  const std::string bytes = wire::without_weights(file, {"a " + name, root, fields_to_weights, content_reference});
  require(bytes.size() <= INT32_MAX, "the model has more than 2 GB besides its weights");
  require(message.ParseFromString(bytes), "this is not a {}, or it is damaged; copy or export it again", name);
}

std::optional<DType> find_dtype(tf::DataType type) {
  switch (type % 100) {
    case tf::DT_FLOAT: return DType::Float32;
    case tf::DT_DOUBLE: return DType::Float64;
    case tf::DT_HALF: return DType::Float16;
    case tf::DT_BFLOAT16: return DType::BFloat16;
    case tf::DT_BOOL: return DType::Bool;
    case tf::DT_INT8:
    case tf::DT_QINT8: return DType::Int8;
    case tf::DT_UINT8:
    case tf::DT_QUINT8: return DType::UInt8;
    case tf::DT_INT16:
    case tf::DT_QINT16: return DType::Int16;
    case tf::DT_UINT16:
    case tf::DT_QUINT16: return DType::UInt16;
    case tf::DT_INT32:
    case tf::DT_QINT32: return DType::Int32;
    case tf::DT_UINT32: return DType::UInt32;
    case tf::DT_INT64: return DType::Int64;
    case tf::DT_UINT64: return DType::UInt64;
    default: return std::nullopt;
  }
}

/// Ours, or else TensorFlow's: "fp32", "complex64".
std::string type_name(tf::DataType type) {
  const std::optional<DType> known = find_dtype(type);
  return known ? std::string(name_of(*known)) : lower_case(tf::DataType_Name(type).substr(3));
}

/// A few elements, of which the last `period` repeat for ever. So a few bytes can ask for any size.
class Repeating final : public Constant::Source {
 public:
  Repeating(Tensor head, int64_t period) : head_(std::move(head)), period_(period) {}

  void read(int64_t first, int64_t count, std::byte* out) const override {
    const int64_t width = byte_width(head_.dtype());
    for (int64_t i = first; i < first + count; ++i, out += width) {
      const int64_t source = i < head_.size() ? i : head_.size() - period_ + i % period_;
      std::copy_n(head_.bytes().data() + source * width, width, out);
    }
  }

 private:
  Tensor head_;
  int64_t period_;
};

template <class T>
Tensor vector_of(const google::protobuf::RepeatedField<T>& values) {
  return Tensor::vector(std::vector<T>(values.begin(), values.end()));
}

Tensor listed_elements(const tf::TensorProto& tensor, DType dtype) {
  switch (dtype) {
    case DType::Float32: return vector_of(is_complex(tensor.dtype()) ? tensor.scomplex_val() : tensor.float_val());
    case DType::Float64: return vector_of(is_complex(tensor.dtype()) ? tensor.dcomplex_val() : tensor.double_val());
    case DType::Float16:
    case DType::BFloat16: return vector_of(tensor.half_val()).cast(DType::UInt16).reinterpreted(dtype);
    case DType::Bool: return vector_of(tensor.bool_val());
    case DType::Int64: return vector_of(tensor.int64_val());
    case DType::UInt32: return vector_of(tensor.uint32_val());
    case DType::UInt64: return vector_of(tensor.uint64_val());
    default: return vector_of(tensor.int_val()).cast(dtype);
  }
}

Constant from_list(const tf::TensorProto& tensor, DType dtype, const Ints& shape) {
  constexpr int64_t most_filled_at_once = 256;
  const int64_t period = is_complex(tensor.dtype()) ? 2 : 1;
  const Tensor listed = listed_elements(tensor, dtype);
  if (listed.size() == element_count(shape)) return listed.reshaped(shape);
  require(listed.size() < element_count(shape) && listed.size() % period == 0, "has {} values for the shape {}",
          listed.size(), shape);
  const Constant all(dtype, shape,
                     std::make_shared<Repeating>(listed.size() == 0 ? Tensor(dtype, {period}) : listed, period));
  return all.size() <= most_filled_at_once ? all.load() : all;
}

Attribute attribute_from(const tf::AttrValue::List& list) {
  if (list.f_size() > 0) return Reals(list.f().begin(), list.f().end());
  if (list.s_size() > 0) return Texts(list.s().begin(), list.s().end());
  if (list.func_size() > 0) return map(list.func(), [](const auto& function) { return std::string(function.name()); });
  return Ints(list.i().begin(), list.i().end());
}

std::optional<Attribute> attribute_from(const tf::AttrValue& value) {
  switch (value.value_case()) {
    case tf::AttrValue::kList: return attribute_from(value.list());
    case tf::AttrValue::kS: return value.s();
    case tf::AttrValue::kI: return value.i();
    case tf::AttrValue::kF: return value.f();
    case tf::AttrValue::kB: return value.b();
    case tf::AttrValue::kType: return type_name(value.type());
    case tf::AttrValue::kFunc: return value.func().name();
    case tf::AttrValue::kShape:
      if (value.shape().unknown_rank()) return std::nullopt;
      return map(value.shape().dim(), [](const auto& dim) { return dim.size(); });
    default: return std::nullopt;
  }
}

}  // namespace

void parse_file(const InputFile& file, tf::GraphDef& graph) { parse(file, graph, "GraphDef"); }
void parse_file(const InputFile& file, tf::SavedModel& model) { parse(file, model, "SavedModel"); }

DType dtype_from(tf::DataType type) {
  if (const std::optional<DType> known = find_dtype(type)) return *known;
  throw Error(fmt::format("its type is {}, which graphmill does not have", type_name(type)),
              "to start at a later node of the graph, give --input NODE=SHAPE");
}

std::optional<Shape> shape_from(const tf::TensorShapeProto& shape) {
  if (shape.unknown_rank()) return std::nullopt;
  return map(shape.dim(), [](const auto& dim) { return dim.size() < 0 ? Dim::unknown() : Dim(dim.size()); });
}

bool is_complex(tf::DataType type) { return type == tf::DT_COMPLEX64 || type == tf::DT_COMPLEX128; }

Constant constant_from(const tf::TensorProto& tensor, const std::shared_ptr<const InputFile>& file) {
  Ints shape = map(tensor.tensor_shape().dim(), [](const auto& dim) { return dim.size(); });
  if (is_complex(tensor.dtype())) shape.push_back(2);
  const tf::DataType part = tensor.dtype() == tf::DT_COMPLEX64 ? tf::DT_FLOAT : tf::DT_DOUBLE;
  const DType dtype = dtype_from(is_complex(tensor.dtype()) ? part : tensor.dtype());
  const std::uint64_t length = tensor.has_content_length() ? tensor.content_length() : tensor.tensor_content().size();
  if (length == 0) return from_list(tensor, dtype, shape);
  const std::uint64_t needed = packed_size(dtype, element_count(shape));
  require(length == needed, "has {} bytes, but {}{} needs {}", length, dtype, shape, needed);
  if (tensor.has_content_length()) return deferred::in_file(file, tensor.content_offset(), dtype, shape);
  const Tensor elements = Tensor::uninitialised(dtype == DType::Bool ? DType::UInt8 : dtype, shape);
  std::ranges::copy(std::as_bytes(std::span(tensor.tensor_content())), elements.bytes().begin());
  return elements.cast(dtype);
}

const tf::AttrValue& attribute_of(const tf::NodeDef& node, std::string_view name) {
  const auto found = std::ranges::find_if(node.attr(), [&](const auto& entry) { return entry.key() == name; });
  return found == node.attr().end() ? tf::AttrValue::default_instance() : found->value();
}

Attributes attributes_of(const tf::NodeDef& node) {
  Attributes attributes;
  for (const auto& entry : node.attr()) {
    if (entry.key().starts_with('_')) continue;
    if (auto value = attribute_from(entry.value())) attributes.push_back({std::string(entry.key()), *std::move(value)});
  }
  std::ranges::stable_sort(attributes, {}, &NamedAttribute::name);  // a map has no order
  return attributes;
}

}  // namespace graphmill::from_tensorflow
