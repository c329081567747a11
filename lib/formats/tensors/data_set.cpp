#include "formats/tensors/data_set.h"

#include <onnx/onnx_pb.h>

#include "formats/onnx/tensor_proto.h"
#include "formats/tensors/npz.h"
#include "formats/tensors/picture.h"
#include "support/staged_output.h"
#include "support/text.h"
#include "support/wildcards.h"

namespace graphmill {
namespace {

Path numbered(const Path& folder, std::string_view kind, std::size_t index) {
  return folder / fmt::format("{}_{}.pb", kind, index);
}

std::vector<NamedTensor> read_numbered(const Path& folder, std::string_view kind) {
  std::vector<NamedTensor> tensors;
  for (const Path& path : data_files(folder, {kind})) {
    onnx::TensorProto proto;
    require(proto.ParseFromString(read_file(path)), "{} is not an ONNX TensorProto", path.string());
    tensors.push_back({proto.name(), at(path.string(), [&] { return read_tensor_proto(proto); })});
  }
  return tensors;
}

void write_numbered(const Path& folder, const std::vector<NamedTensor>& outputs) {
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const auto& [name, tensor] = outputs[i];
    require(packed_size(tensor.dtype(), tensor.size()) + name.size() < INT32_MAX - 1024,
            "the output {} is past a TensorProto's limit of 2 GB; write an .npz", quote(name));
    onnx::TensorProto proto;
    write_tensor_proto(proto, name, tensor);
    write_file(numbered(folder, "output", i), proto.SerializeAsString());
  }
}

void replace_numbered(const Path& folder, const std::vector<NamedTensor>& outputs) {
  if (!outputs.empty()) {
    StagedOutput stage(numbered(folder, "output", 0));
    write_numbered(stage.folder(), outputs);
    stage.commit();
  }
  // Those of an earlier, longer set would pass for part of this one.
  for (std::size_t i = outputs.size(); is_regular_file(numbered(folder, "output", i)); ++i) {
    remove(numbered(folder, "output", i));
  }
}

bool is_numbered(const Path& folder) {
  return exists(numbered(folder, "input", 0)) || exists(numbered(folder, "output", 0));
}

/// A folder of ONNX's test cases has other files too, so there only the numbered ones count.
std::vector<Path> samples_under(const Path& folder) {
  const std::vector<std::string> endings{".npz", ".npy", ".jpg", ".jpeg", ".png"};
  std::vector<Path> paths = map(matching_paths("**/*", folder), [&](const Path& path) { return folder / path; });
  const bool has_numbered = std::ranges::any_of(paths, is_numbered);
  std::erase_if(paths, [&](const Path& path) {
    return has_numbered ? !is_numbered(path) : !contains(endings, lower_case(path.extension().string()));
  });
  return paths;
}

}  // namespace

std::vector<Path> sample_paths(const std::string& word) {
  const bool is_pattern = word.find_first_of("*?[") != std::string::npos;
  std::vector<Path> paths;
  for (const Path& path : is_pattern ? matching_paths(word, ".") : std::vector<Path>{word})
    paths =
        joined(std::move(paths), is_directory(path) && !is_numbered(path) ? samples_under(path) : std::vector{path});
  return paths;
}

std::vector<Path> need_sample_paths(const std::string& word) {
  std::vector<Path> paths = sample_paths(word);
  if (paths.empty()) fail_usage("{} has no .npz, .npy, JPEG, PNG or input_0.pb file", printable(word));
  return paths;
}

std::vector<Path> sample_files(const std::string& word) {
  std::vector<Path> files;
  for (const Path& path : sample_paths(word)) files = joined(std::move(files), data_files(path));
  return files;
}

std::vector<Path> data_files(const Path& path, std::initializer_list<std::string_view> kinds) {
  if (!is_directory(path)) return {path};
  std::vector<Path> files;
  for (const std::string_view kind : kinds) {
    for (std::size_t i = 0; exists(numbered(path, kind, i)); ++i) files.push_back(numbered(path, kind, i));
  }
  return files;
}

std::vector<std::string> input_names_in(const Path& path) {
  if (is_picture(path)) return {};
  return map(read_data_set(path).inputs, std::mem_fn(&NamedTensor::name));
}

DataSet read_data_set(const Path& path) {
  if (!is_directory(path)) return {read_npz(path)};
  return {read_numbered(path, "input"), read_numbered(path, "output")};
}

void write_outputs(const Path& path, const std::vector<NamedTensor>& outputs) {
  const bool as_npz = lower_case(path.extension().string()) == ".npz";
  if (exists(path) && is_directory(path) == as_npz) {
    fail_usage("{} is {}; choose another path for the outputs", path.string(),
               as_npz ? "a folder" : "a file, and its name does not end in .npz");
  }
  if (is_directory(path)) return replace_numbered(path, outputs);
  StagedOutput stage(path);
  if (as_npz) {
    write_npz(stage.path(), outputs);
  } else {
    create_directory(stage.path());
    write_numbered(stage.path(), outputs);
  }
  stage.commit();
}

}  // namespace graphmill
