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

/// Writes an .npz if the path ends so. Otherwise it replaces the output_N.pb of a folder, and keeps its other files.
void write_outputs(const Path& path, const std::vector<NamedTensor>& outputs);

}  // namespace graphmill
