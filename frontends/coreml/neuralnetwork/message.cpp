#include "frontends/coreml/neuralnetwork/message.h"

#include "import/protobuf_scanner.h"
#include "ir/dim.h"
#include "tensor/deferred.h"
#include "tensor/stream.h"

namespace graphmill::from_coreml {
namespace {

using coreml::FieldType;

/// A list of numbers may be packed as bytes.
bool suits(const FieldType& field, wire::Kind kind) {
  using enum FieldType::Kind;
  return kind == wire::Kind::Bytes || (kind == wire::Kind::Varint && field.kind == Integer) ||
         (kind == wire::Kind::Fixed32 && field.kind == Float) || (kind == wire::Kind::Fixed64 && field.kind == Double);
}

}  // namespace

struct Message::File {
  explicit File(const Path& path) : input(InputFile::open(path)), reader(*input, "a Core ML model") {}

  std::shared_ptr<const InputFile> input;
  wire::Reader reader;
};

Message Message::open(const Path& path) {
  const auto file = std::make_shared<File>(path);
  return {file, coreml::message_type("Model"), {.length = file->input->size()}, 0};
}

Message::Message(std::shared_ptr<File> file, const coreml::MessageType& type, const wire::Record& extent, int depth)
    : file_(std::move(file)), type_(&type), depth_(depth) {
  require(depth < wire::deepest_message, "branches, loops and pipelines are nested too deep");
  for (std::uint64_t position = extent.offset, end = position + extent.length; position < end;) {
    const wire::Record& record = records_.emplace_back(file_->reader.record(position, end));
    const FieldType* field = type.find(record.number);
    require(field || type.name != "Layer", "a layer is of the kind {}, which Core ML does not have", record.number);
    file_->reader.expect(field && suits(*field, record.kind), record.offset);
  }
}

std::vector<wire::Record> Message::records_of(std::string_view field) const {
  std::vector<wire::Record> found;
  std::ranges::copy_if(records_, std::back_inserter(found),
                       [number = (*type_)[field].number](const wire::Record& each) { return each.number == number; });
  return found;
}

std::string Message::bytes_of(const wire::Record& record) const {
  return file_->reader.text(record.offset, record.offset + record.length);
}

const FieldType& Message::which(std::uint64_t first) const {
  for (const wire::Record& record : records_ | std::views::reverse) {
    if (record.number >= first) return *type_->find(record.number);
  }
  fail("it does not say of which kind it is");
}

Message Message::operator[](std::string_view field) const {
  const std::vector<wire::Record> records = records_of(field);
  require(records.size() <= 1, "it has {} twice", field);
  return {file_, *(*type_)[field].message, records.empty() ? wire::Record() : records[0], depth_ + 1};
}

std::vector<Message> Message::all(std::string_view field) const {
  const coreml::MessageType& type = *(*type_)[field].message;
  return map(records_of(field), [&](const wire::Record& record) { return Message(file_, type, record, depth_ + 1); });
}

Ints Message::ints(std::string_view field) const {
  Ints numbers;
  for (const wire::Record& record : records_of(field)) {
    for (std::uint64_t position = record.offset, end = position + record.length; position < end;)
      numbers.push_back(static_cast<int64_t>(file_->reader.varint(position, end)));
  }
  return numbers;
}

int64_t Message::integer(std::string_view field) const {
  const Ints numbers = ints(field);
  return numbers.empty() ? 0 : numbers.back();
}

Ints Message::sizes(std::string_view field, const Ints& fallback) const {
  const Ints numbers = ints(field);
  for (const int64_t number : numbers) require(number >= 0 && number <= largest_dim, "{} cannot be {}", field, number);
  require(numbers.empty() || fallback.empty() || numbers.size() == fallback.size(), "{} must have {} entries, not {}",
          field, fallback.size(), numbers.size());
  return numbers.empty() ? fallback : numbers;
}

int64_t Message::size(std::string_view field, int64_t fallback) const {
  const Ints numbers = sizes(field);
  return numbers.empty() || numbers.back() == 0 ? fallback : numbers.back();
}

double Message::real(std::string_view field, double fallback) const {
  const bool is_double = (*type_)[field].kind == FieldType::Kind::Double;
  const Reals numbers = elements(field, is_double ? DType::Float64 : DType::Float32).load().values<double>();
  if (numbers.empty() || numbers.back() == 0) return fallback;
  return is_double ? numbers.back() : Attribute(static_cast<float>(numbers.back())).get<double>();
}

std::string_view Message::word(std::string_view field) const {
  const std::vector<std::string_view>& choices = (*type_)[field].choices;
  require(size(field) < std::ssize(choices), "{} cannot be {}", field, size(field));
  return choices[size(field)];
}

Texts Message::texts(std::string_view field) const {
  return map(records_of(field), [&](const wire::Record& record) { return bytes_of(record); });
}

std::string Message::text(std::string_view field) const {
  const Texts all = texts(field);
  return all.empty() ? "" : all.back();
}

Constant Message::elements(std::string_view field, DType dtype) const {
  constexpr std::uint64_t most_bytes_to_copy = 1024;
  const std::vector<wire::Record> records = records_of(field);
  const auto count = [&](std::uint64_t length) {
    require(length % byte_width(dtype) == 0, "{} has {} bytes, which are no list of {}", field, length, dtype);
    return Ints{static_cast<int64_t>(length / byte_width(dtype))};
  };
  if (records.size() == 1 && records[0].length > most_bytes_to_copy)
    return deferred::in_file(file_->input, records[0].offset, dtype, count(records[0].length));
  std::string bytes;
  for (const wire::Record& record : records) bytes += bytes_of(record);
  return from_packed_bytes(bytes, dtype, count(bytes.size()));
}

}  // namespace graphmill::from_coreml
