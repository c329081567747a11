#pragma once

#include <vector>

#include "formats/tensors/named_tensor.h"
#include "support/file.h"

// DATA on the command line: an .npz, an .npy, or a folder of input_N.pb and output_N.pb as in ONNX's own tests.
namespace graphmill {

/// In the order of the file. A name may be empty in a folder, and is `arr_N` where numpy was given none.
struct DataSet {
  std::vector<NamedTensor> inputs;   // every array of an .npz
  std::vector<NamedTensor> outputs;  // the expected ones, if a folder has them
};

DataSet read_data_set(const Path& path);
std::vector<std::string> input_names_in(const Path& path);

/// The files of a folder that hold its "input"s or "output"s. Anything but a folder stands for itself.
std::vector<Path> data_files(const Path& path, std::initializer_list<std::string_view> kinds = {"input", "output"});

/// The data sets and pictures that a word of `--data` or `--calibrate` stands for, in the order of their names: itself,
/// those that lie anywhere in a folder, or those that match a pattern.
std::vector<Path> sample_paths(const std::string& word);
/// The same, but finding none is a usage error.
std::vector<Path> need_sample_paths(const std::string& word);
/// All the files of those.
std::vector<Path> sample_files(const std::string& word);

/// Writes an .npz if the path ends so. Otherwise it replaces the output_N.pb of a folder, and keeps its other files.
void write_outputs(const Path& path, const std::vector<NamedTensor>& outputs);

}  // namespace graphmill
