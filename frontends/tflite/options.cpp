#include "frontends/tflite/options.h"

#include <flatbuffers/flexbuffers.h>

#include "formats/binary/little_endian.h"
#include "frontends/tensorflow/messages.h"

namespace graphmill::from_tflite {
namespace {

using flatbuffers::TypeTable;

void expect(bool is_sound) { require(is_sound, "its options are damaged; copy or export the model again"); }

/// An absent field is zero, and an enum becomes its name.
Attribute field_of(const flatbuffers::Table& table, const TypeTable& schema, std::size_t field) {
  const flatbuffers::TypeCode code = schema.type_codes[field];
  const auto slot = flatbuffers::FieldIndexToOffset(static_cast<flatbuffers::voffset_t>(field));
  switch (code.base_type) {
    case flatbuffers::ET_BOOL: return table.GetField<std::uint8_t>(slot, 0) != 0;
    case flatbuffers::ET_STRING: return text_of(table.GetPointer<const flatbuffers::String*>(slot));
    case flatbuffers::ET_CHAR: {
      const TypeTable& choices = *schema.type_refs[code.sequence_ref]();
      const auto choice = table.GetField<std::uint8_t>(slot, 0);
      expect(choice < choices.num_elems);
      return choices.names[choice];
    }
    case flatbuffers::ET_FLOAT: {
      if (!code.is_repeating) return table.GetField<float>(slot, 0);
      const auto* numbers = table.GetPointer<const flatbuffers::Vector<float>*>(slot);
      return numbers ? Reals(numbers->begin(), numbers->end()) : Reals();
    }
    default:
      if (!code.is_repeating) return table.GetField<std::int32_t>(slot, 0);
      return ints_of(table.GetPointer<const flatbuffers::Vector<std::int32_t>*>(slot));
  }
}

/// Nothing for a member of the union that our schema leaves out.
Attributes fields_of(const void* table, const TypeTable& members, int64_t member) {
  const int64_t* const found = std::find(members.values, members.values + members.num_elems, member);
  if (!table || member == 0 || found == members.values + members.num_elems) return {};
  const TypeTable& schema = *members.type_refs[members.type_codes[found - members.values].sequence_ref]();
  return map(iota(0, static_cast<int64_t>(schema.num_elems)), [&](int64_t field) {
    return NamedAttribute{schema.names[field], field_of(*static_cast<const flatbuffers::Table*>(table), schema, field)};
  });
}

/// MediaPipe's ops hold the bytes of a C struct of 32-bit numbers.
Attributes struct_options(std::string_view bytes, const Texts& fields) {
  expect(bytes.size() >= 4 * (fields.size() + 1));
  Attributes options{{"padding", read_little_endian(bytes, 0, 4) == 1 ? "SAME" : "VALID"}};
  for (const std::string& field : fields)
    options.push_back({field, static_cast<std::int32_t>(read_little_endian(bytes, 4 * options.size(), 4))});
  return options;
}

/// Those of a TensorFlow op are its name and its NodeDef.
Attributes node_options(const flexbuffers::Reference& root) {
  tf::NodeDef node;
  expect(root.IsVector() && node.ParseFromString(root.AsVector()[1].AsString().str()));
  return from_tensorflow::attributes_of(node);
}

Ints integers_of(const auto& vector) {
  return map(iota(0, static_cast<int64_t>(vector.size())), [&](int64_t i) { return vector[i].AsInt64(); });
}

Attributes map_options(const flexbuffers::Map& entries) {
  Attributes options;
  for (std::size_t i = 0; i < entries.size(); ++i) {
    const std::string key = entries.Keys()[i].AsKey();
    const flexbuffers::Reference value = entries.Values()[i];
    if (value.IsBool()) options.push_back({key, value.AsBool()});
    if (value.IsIntOrUint()) options.push_back({key, value.AsInt64()});
    if (value.IsFloat()) options.push_back({key, value.AsDouble()});
    if (value.IsTypedVector() || value.IsUntypedVector()) {
      options.push_back(
          {key, value.IsTypedVector() ? integers_of(value.AsTypedVector()) : integers_of(value.AsVector())});
    }
    if (value.IsString()) options.push_back({key, value.AsString().str()});
  }
  return options;
}

Attributes custom_options(const std::string& bytes, const std::string& name) {
  if (name == "Convolution2DTransposeBias") return struct_options(bytes, {"stride_w", "stride_h"});
  if (name == "MaxPoolingWithArgmax2D" || name == "MaxUnpooling2D")
    return struct_options(bytes, {"stride_w", "stride_h", "filter_w", "filter_h"});
  const std::vector<std::uint8_t> aligned(bytes.begin(), bytes.end());
  std::vector<std::uint8_t> seen;
  const bool is_flexbuffer = !bytes.empty() && flexbuffers::VerifyBuffer(aligned.data(), aligned.size(), &seen);
  const flexbuffers::Reference root = is_flexbuffer ? flexbuffers::GetRoot(aligned) : flexbuffers::Reference();
  if (name.starts_with("Flex")) return node_options(root);
  return root.IsMap() ? map_options(root.AsMap()) : Attributes();
}

}  // namespace

std::string name_of(const tflite::OperatorCode& code) {
  // Codes past 127 needed a wider field, and writers fill one or both.
  const tflite::Builtin builtin = std::max(code.code(), static_cast<tflite::Builtin>(code.short_code()));
  const std::string name = builtin == tflite::Builtin::CUSTOM ? text_of(code.custom_code()) : EnumNameBuiltin(builtin);
  return name.empty() ? fmt::format("BUILTIN_{}", static_cast<int>(builtin)) : name;
}

Attributes options_of(const ModelFile& file, const tflite::Operator& op, const std::string& name) {
  constexpr std::uint64_t most_bytes = 1 << 24;
  if (op.custom_options_offset() > 1)
    return custom_options(file.file()->text(op.custom_options_offset(), std::min(op.custom_options_size(), most_bytes)),
                          name);
  if (size_of(op.custom_options()) > 0)
    return custom_options({op.custom_options()->begin(), op.custom_options()->end()}, name);
  return joined(
      fields_of(op.options(), *tflite::OptionsTypeTable(), static_cast<int64_t>(op.options_type())),
      fields_of(op.more_options(), *tflite::MoreOptionsTypeTable(), static_cast<int64_t>(op.more_options_type())));
}

}  // namespace graphmill::from_tflite
