#include "import/foreign_files.h"

#include "support/error.h"
#include "support/text.h"

namespace graphmill {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view from_torch = "load it into its model and export that with torch.export";
constexpr std::string_view by_itself = "leave out --from";

struct Diagnosis {
  std::string_view what;
  std::string_view remedy;
};

constexpr Diagnosis tensorflow_checkpoint{
    "a TensorFlow checkpoint, which holds weights but no model",
    "name the folder that has saved_model.pb, or restore it in TensorFlow and export a SavedModel"};

Diagnosis diagnose_folder(const Path& folder) {
  if (exists(folder / "saved_model.pb")) return Diagnosis{"a TensorFlow SavedModel", by_itself};
  for (const char* name : {"checkpoint", "variables.index", "variables/variables.index"}) {
    if (is_regular_file(folder / name)) return tensorflow_checkpoint;
  }
  if (exists(folder / "config.json"))
    return Diagnosis{"a Hugging Face model", "export it with optimum-cli export onnx"};
  return Diagnosis{"a folder", "name the model's file"};
}

std::optional<Diagnosis> diagnose(std::string_view head) {
  const auto has = [&](std::string_view text) { return head.find(text) != std::string_view::npos; };
  const auto has_at = [&](std::size_t offset, std::string_view text) {
    return head.size() >= offset && head.substr(offset).starts_with(text);
  };
  const std::string start = lower_case(trim(head.substr(0, 256)));
  if (head.empty()) return Diagnosis{"an empty file", "copy or download it again"};
  if (has_at(0, "version https://git-lfs")) return Diagnosis{"a Git LFS pointer", "fetch the model with git lfs pull"};
  if (start.starts_with("<!doctype") || start.starts_with("<html") || start.starts_with("<?xml")) {
    return Diagnosis{"a web page", "download the raw file, not the page that shows it"};
  }
  const bool is_zip = has_at(0, "PK\3\4");
  if ((is_zip && has(".pkl")) || has_at(0, "\x80\x02\x8a\x0a")) return Diagnosis{"a PyTorch file", by_itself};
  if (is_zip && has("metadata.json")) return Diagnosis{"a Keras model", by_itself};
  if (is_zip || has_at(0, "\x1f\x8b"))
    return Diagnosis{"a zip or gzip archive", "unpack it, and name the model inside"};
  if (has_at(4, "\0\0\0\0{"sv)) return Diagnosis{"a safetensors file, which holds weights but no graph", from_torch};
  if (has_at(4, "TFL3")) return Diagnosis{"a TensorFlow Lite model", by_itself};
  if (has_at(4, "ORTM")) return Diagnosis{"in onnxruntime's own format", "use the .onnx file that it was made from"};
  if (has_at(0, "\x89HDF")) return Diagnosis{"a Keras or HDF5 file", by_itself};
  if (has_at(0, "GGUF")) return Diagnosis{"a GGUF file", "export the original model to ONNX"};
  if (has_at(0, "\x08\x01\x12") && has("tensorflow"))
    return Diagnosis{"the graph of a TensorFlow SavedModel", "name it saved_model.pb, and leave out --from"};
  if (has_at(0, "\n") && (has("\x12\x0bPlaceholder") || has("\x12\x05"
                                                            "Const"))) {
    return Diagnosis{"a TensorFlow graph", by_itself};
  }
  return std::nullopt;
}

}  // namespace

void refuse_foreign_file(const Path& path, std::string_view expected) {
  constexpr std::uint64_t head_size = 4096;
  const std::string extension = path.extension().string();
  const bool is_checkpoint = extension == ".index" || extension == ".meta" || extension.starts_with(".data-");
  const auto diagnosis = is_directory(path) ? diagnose_folder(path)
                         : is_checkpoint    ? tensorflow_checkpoint
                                            : diagnose(InputFile(path).text(0, head_size));
  if (diagnosis) fail("this is {}, not {}; {}", diagnosis->what, expected, diagnosis->remedy);
}

}  // namespace graphmill
