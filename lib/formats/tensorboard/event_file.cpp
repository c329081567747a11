#include "formats/tensorboard/event_file.h"

#include <chrono>

#include "formats/binary/checksum.h"
#include "formats/binary/little_endian.h"
#include "formats/tensorboard/png.h"
#include "proto/events.pb.h"
#include "support/platform/system.h"
#include "support/text.h"
#include "tensor/stream.h"
#include "tensor/strided.h"

namespace graphmill {
namespace {

double now() { return std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count(); }

Path new_file_in(const Path& folder) {
  create_directories(folder);
  return folder / fmt::format("events.out.tfevents.{:.6f}.{}", now(), platform::process_id());
}

std::string with_checksum(const std::string& bytes) { return bytes + little_endian(masked_crc32c(bytes), 4); }

std::vector<double> finite_values(const Tensor& tensor) {
  std::vector<double> values = tensor.values<double>();
  std::erase_if(values, [](double value) { return !std::isfinite(value); });
  return values;
}

/// As uint8 [batch * height, width, channels].
Tensor to_pixels(const Tensor& images) {
  const int64_t channels = images.shape()[1];
  const int64_t merged = contains(Ints{1, 3, 4}, channels) ? 1 : channels;
  const std::vector<double> elements = transposed(images, {0, 2, 3, 1}).values<double>();
  std::vector<double> values(elements.size() / merged);
  for (std::size_t i = 0; i < elements.size(); ++i)
    values[i / merged] += std::isfinite(elements[i]) ? elements[i] / merged : 0;

  auto [low, high] = std::ranges::minmax(values);
  if (images.dtype() == DType::UInt8 || (low >= 0 && high <= 1)) {
    low = 0;
    high = images.dtype() == DType::UInt8 ? 255 : 1;
  }
  for (double& value : values) value = high > low ? std::round((value - low) / (high - low) * 255) : 0;
  return Tensor::of({images.shape()[0] * images.shape()[2], images.shape()[3], channels / merged}, values)
      .cast(DType::UInt8);
}

}  // namespace

EventFile::EventFile(const Path& folder) : file_(new_file_in(folder)) {
  events::Event event;
  event.set_file_version("brain.Event:2");
  append(event);
}

void EventFile::add_scalar(const std::string& tag, const Tensor& value) {
  events::Entry entry;
  entry.set_simple_value(value.item<float>());
  add(tag, entry);
}

void EventFile::add_tensor(const std::string& tag, const Tensor& value) {
  // TensorFlow's codes. Any other type widens to one of these.
  static const std::map<DType, int> codes{{DType::Float32, 1}, {DType::Float64, 2}, {DType::Int32, 3},
                                          {DType::UInt8, 4},   {DType::Int64, 9},   {DType::Bool, 10},
                                          {DType::UInt64, 23}};
  const DType dtype = codes.contains(value.dtype()) ? value.dtype()
                      : is_float(value.dtype())     ? DType::Float32
                                                    : DType::Int64;
  events::Entry entry;
  events::Array& array = *entry.mutable_tensor();
  array.set_dtype(codes.at(dtype));
  for (const int64_t size : value.shape()) array.mutable_tensor_shape()->add_dim()->set_size(size);
  array.set_tensor_content(packed_bytes(value.cast(dtype)));
  add(tag, entry);
}

void EventFile::add_histogram(const std::string& tag, const Tensor& values) {
  const std::vector<double> finite = finite_values(values);
  if (finite.empty()) return;
  const auto [low, high] = std::ranges::minmax(finite);
  const int buckets = high > low ? 30 : 1;
  const double width = high / buckets - low / buckets;
  events::Entry entry;
  events::Histogram& histogram = *entry.mutable_histo();
  histogram.set_min(low);
  histogram.set_max(high);
  histogram.set_num(static_cast<double>(finite.size()));
  histogram.set_sum(std::reduce(finite.begin(), finite.end()));
  histogram.set_sum_squares(std::transform_reduce(finite.begin(), finite.end(), finite.begin(), 0.0));
  for (int i = 1; i <= buckets; ++i) {
    histogram.add_bucket_limit(i == buckets ? high : low + i * width);
    histogram.add_bucket(0);
  }
  const auto& limits = histogram.bucket_limit();
  for (const double value : finite)
    ++(*histogram.mutable_bucket())[std::lower_bound(limits.begin(), limits.end() - 1, value) - limits.begin()];
  add(tag, entry);
}

void EventFile::add_images(const std::string& tag, const Tensor& images) {
  if (images.size() == 0) return;
  const Tensor pixels = to_pixels(images);
  events::Entry entry;
  events::Image& image = *entry.mutable_image();
  image.set_height(static_cast<int>(pixels.shape()[0]));
  image.set_width(static_cast<int>(pixels.shape()[1]));
  image.set_colorspace(static_cast<int>(pixels.shape()[2]));
  image.set_encoded_image_string(encode_png(pixels));
  add(tag, entry);
}

void EventFile::add(const std::string& tag, events::Entry entry) {
  entry.set_tag(printable(tag));
  events::Event event;
  event.set_step(steps_[tag]++);
  *event.mutable_summary()->add_value() = std::move(entry);
  append(std::move(event));
}

void EventFile::append(events::Event event) {
  event.set_wall_time(now());
  const std::string payload = event.SerializeAsString();
  const std::string record = with_checksum(little_endian(payload.size(), 8)) + with_checksum(payload);
  file_.write(size_, record);
  size_ += record.size();
}

}  // namespace graphmill
