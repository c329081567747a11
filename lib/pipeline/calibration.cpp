#include "pipeline/calibration.h"

#include "formats/tensors/safetensors.h"
#include "ir/text/printer.h"
#include "support/fingerprint.h"
#include "support/text.h"

namespace graphmill {
namespace {

std::string hash_of(const Constant& constant) {
  const int64_t chunk_size = constant.source().chunk_size();
  Texts hashes((constant.size() + chunk_size - 1) / chunk_size);
  constant.for_each_chunk([&](int64_t first, const Tensor& chunk) {
    hashes[first / chunk_size] =
        hash_of_text({reinterpret_cast<const char*>(chunk.bytes().data()), chunk.bytes().size()});
  });
  return fmt::to_string(fmt::join(hashes, ""));
}

/// What the program computes: `--author` and the like do not count.
std::string hash_of(const Program& program, std::string_view subject) {
  Program bare = clone(program);
  bare.metadata.clear();
  std::string weights;
  const std::string text = print_program(bare, [&](const std::string&, const Constant& x) { weights += hash_of(x); });
  return hash_of_text(fmt::format("{}\n{}\n{}", subject, text, weights));
}

}  // namespace

Calibration::Calibration(const Path& file) : file_(file) {
  for (const auto& [name, constant] : read_safetensors(file))
    lessons_[name.substr(0, name.find('.'))].push_back(constant);
}

void Calibration::save(const Path& file) const {
  NamedConstants all;
  for (const auto& [hash, lesson] : lessons_) {
    for (std::size_t i = 0; i < lesson.size(); ++i) all.emplace(fmt::format("{}.{:09}", hash, i), lesson[i]);
  }
  write_safetensors(file, all);
}

Calibration::Lesson Calibration::learn(const Program& program, std::string_view subject, const Types& types,
                                       const std::function<Lesson(const Samples&)>& study) {
  const std::string hash = hash_of(program, subject);
  if (const auto known = lessons_.find(hash); known != lessons_.end()) {
    const auto type_of = [](const Constant& part) { return Type(part.dtype(), to_shape(part.shape())); };
    require(map(known->second, type_of) == types, "the saved calibration is damaged; give --calibrate again");
    return known->second;
  }
  if (!has_data()) {
    fail_usage(
        "{} was saved for other weights, flags or choices, or by another release; give --calibrate again, or remove "
        "\"calibration\" from the pipeline file to convert without data",
        printable(file_.string()));
  }
  return lessons_[hash] = at("--calibrate", [&] { return study(read_(program)); });
}

}  // namespace graphmill
