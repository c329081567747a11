#pragma once

#include <climits>
#include <cstdlib>
#include <memory>

#undef ARG_MAX  // a limit on macOS, and an op of TFLite's
#include "proto/tflite_generated.h"
#include "support/error.h"
#include "support/file.h"
#include "support/lists.h"

namespace graphmill::from_tflite {

/// A verified flatbuffer, without its weights: those stay on disk.
class ModelFile {
 public:
  struct Span {
    std::uint64_t offset = 0;
    std::uint64_t size = 0;
  };

  explicit ModelFile(const Path& path);

  const tflite::Model& model() const { return *tflite::GetModel(image_.get()); }
  const std::shared_ptr<const InputFile>& file() const { return file_; }
  /// Where the bytes of a buffer lie in the file.
  Span buffer(int64_t index) const;

 private:
  std::shared_ptr<const InputFile> file_;
  std::unique_ptr<std::uint8_t, void (*)(void*)> image_{nullptr, std::free};
};

// An absent vector or string is an empty one.
template <class T>
int64_t size_of(const flatbuffers::Vector<T>* vector) {
  return vector ? vector->size() : 0;
}

template <class T>
Ints ints_of(const flatbuffers::Vector<T>* vector) {
  return vector ? Ints(vector->begin(), vector->end()) : Ints();
}

inline std::string text_of(const flatbuffers::String* text) { return text ? text->str() : ""; }

/// Refuses an index that is out of range. `kind` is what the tables are: "tensor".
template <class T>
const T& element(const flatbuffers::Vector<flatbuffers::Offset<T>>* tables, int64_t index, std::string_view kind) {
  require(index >= 0 && index < size_of(tables), "the file is damaged: there is no {} {}", kind, index);
  return *tables->Get(static_cast<flatbuffers::uoffset_t>(index));
}

}  // namespace graphmill::from_tflite
