#pragma once

#include <vector>

#include "formats/tensors/named_tensor.h"
#include "support/file.h"

// DATA on the command line: an .npz, or a folder of input_N.pb and output_N.pb as in ONNX's own tests.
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

/// Writes an .npz if the path ends so. Otherwise it replaces the output_N.pb of a folder, and keeps its other files.
void write_outputs(const Path& path, const std::vector<NamedTensor>& outputs);

}  // namespace graphmill
