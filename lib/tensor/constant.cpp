#include "tensor/constant.h"

#include <atomic>
#include <cstring>

#include "support/parallel.h"

namespace graphmill {
namespace {

struct InMemory final : Constant::Source {
  explicit InMemory(Tensor elements) : tensor(std::move(elements)) {}

  void read(int64_t first, int64_t count, std::byte* out) const override {
    const int width = byte_width(tensor.dtype());
    std::copy_n(tensor.bytes().data() + first * width, count * width, out);
  }

  Tensor tensor;
};

void read_from(const Constant::Source& source, int64_t first, int64_t count, std::byte* out) {
  try {
    source.read(first, count, out);
  } catch (Error& error) {
    error.mark_as_failed_read();
    throw;
  }
}

void for_each_stretch(const Constant& constant, const std::function<void(int64_t first, int64_t count)>& visit) {
  const int64_t chunk = constant.source().chunk_size();
  parallel_for((constant.size() + chunk - 1) / chunk,
               [&](int64_t i) { visit(i * chunk, std::min(chunk, constant.size() - i * chunk)); });
}

/// Tries a few elements first, since a difference nearly always shows there.
bool all_stretches(const Constant& constant, const std::function<bool(int64_t first, int64_t count)>& holds) {
  constexpr int64_t few = 64;
  std::atomic<bool> all_hold = holds(0, std::min(few, constant.size()));
  if (!all_hold || constant.size() <= few) return all_hold;
  for_each_stretch(constant, [&](int64_t first, int64_t count) {
    if (all_hold && !holds(first, count)) all_hold = false;
  });
  return all_hold;
}

template <class T>
Statistics scan(const Tensor& chunk) {
  Statistics found;
  const Tensor values = chunk.cast(dtype_of<T>());
  for (const T element : values.data<T>()) {
    const auto value = static_cast<double>(element);
    found.min = std::min(found.min, value);
    found.max = std::max(found.max, value);
    found.largest_finite = std::max(found.largest_finite, std::isinf(value) ? 0 : std::abs(value));
    found.has_nan |= std::isnan(value);
  }
  return found;
}

}  // namespace

Constant::Constant(const Tensor& tensor)
    : Constant(tensor.dtype(), tensor.shape(), std::make_shared<InMemory>(tensor)) {}

Constant::Constant(DType dtype, Ints shape, std::shared_ptr<const Source> source)
    : dtype_(dtype), shape_(std::move(shape)), size_(element_count(shape_)), source_(std::move(source)) {}

bool Constant::is_in_memory() const { return dynamic_cast<const InMemory*>(source_.get()) != nullptr; }

Constant Constant::reshaped(Ints shape) const {
  require(element_count(shape) == size_, "cannot reshape {} to {}", shape_, shape);
  return {dtype_, std::move(shape), source_};
}

Tensor Constant::load() const {
  if (const auto* memory = dynamic_cast<const InMemory*>(source_.get())) return memory->tensor.reshaped(shape_);
  Tensor tensor = Tensor::uninitialised(dtype_, shape_);
  for_each_stretch(*this, [&](int64_t first, int64_t count) {
    read_from(*source_, first, count, tensor.bytes().data() + first * byte_width(dtype_));
  });
  return tensor;
}

Tensor Constant::read(int64_t first, int64_t count) const {
  Tensor tensor = Tensor::uninitialised(dtype_, {count});
  if (count > 0) read_from(*source_, first, count, tensor.bytes().data());
  return tensor;
}

void Constant::for_each_chunk(const std::function<void(int64_t, const Tensor&)>& visit) const {
  for_each_stretch(*this, [&](int64_t first, int64_t count) { visit(first, read(first, count)); });
}

const Statistics& Constant::statistics() const {
  std::call_once(source_->scanned_, [&] {
    std::mutex mutex;
    Statistics all;
    for_each_chunk([&](int64_t, const Tensor& chunk) {
      const Statistics part = with_compute_type(dtype_, [&]<class T>(T) { return scan<T>(chunk); });
      const std::scoped_lock lock(mutex);
      all = {std::min(all.min, part.min), std::max(all.max, part.max),
             std::max(all.largest_finite, part.largest_finite), all.has_nan || part.has_nan};
    });
    source_->statistics_ = all;
  });
  return source_->statistics_;
}

std::string Constant::sample() const {
  const std::scoped_lock lock(source_->sampling_);
  if (source_->sample_.empty()) {
    const Tensor few = read(size_ / 3, std::min<int64_t>((size_ + 1) / 2, 16));
    source_->sample_.assign(reinterpret_cast<const char*>(few.bytes().data()), few.bytes().size());
  }
  return source_->sample_;
}

std::optional<double> Constant::uniform_value() const {
  if (size_ == 0) return std::nullopt;
  const Tensor head = read(0, 1);
  const std::size_t width = head.bytes().size();
  const bool uniform = all_stretches(*this, [&](int64_t first, int64_t count) {
    const Tensor chunk = read(first, count);
    const std::byte* bytes = chunk.bytes().data();
    return std::memcmp(bytes, head.bytes().data(), width) == 0 &&
           std::memcmp(bytes, bytes + width, (count - 1) * width) == 0;
  });
  return uniform ? std::optional(head.item<double>()) : std::nullopt;
}

bool operator==(const Constant& a, const Constant& b) {
  if (a.dtype_ != b.dtype_ || a.shape_ != b.shape_) return false;
  if (a.source_ == b.source_) return true;
  const std::string derivation = a.source_->derivation();
  return (!derivation.empty() && derivation == b.source_->derivation()) ||
         all_stretches(a, [&](int64_t first, int64_t count) { return a.read(first, count) == b.read(first, count); });
}

}  // namespace graphmill
