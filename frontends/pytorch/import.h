#pragma once

#include <map>
#include <set>

#include "convert/frontend.h"
#include "formats/binary/zip.h"
#include "frontends/pytorch/values/heap.h"
#include "import/parameters.h"
#include "support/unique_names.h"

namespace graphmill::from_pytorch {

/// Where the elements of a weight lie in an entry of an archive, counted in elements.
struct StoredTensor {
  const ZipEntry& storage;
  DType dtype;
  int64_t offset;
  Ints sizes;
  Ints strides;
};

/// One reading of a model into a program: its inputs, weights, states and outputs.
class Import {
 public:
  /// `states` names the weights that an earlier reading saw written.
  Import(Program& program, InputShapes& shapes, std::set<std::string> states);

  /// The same place gives the same tensor, which is how weights are tied.
  TensorImpl& load(const StoredTensor& stored);
  TensorImpl& add_input(const std::string& name, const Type& declared);
  /// Gives a tensor the name of its parameter or buffer, after all inputs are added. That may make it a state.
  void name_weight(TensorImpl& tensor, const std::string& name);
  /// The tensors in `value` become outputs. They are named by their keys, after `name`.
  void add_outputs(const IValue& value, const std::string& name = "", int depth = 0);
  /// Sets the program's outputs. Returns the names of the weights that were written.
  std::set<std::string> finish();

  /// Names the ops to come after the module that they run in. `name` is unique in the model.
  Origin set_origin(const std::string& module, const std::string& name, const std::string& type);
  /// Gives the tensors in the result of a node its name, so that `--output` and `verify` can find them.
  void name_results(const IValue& result, const std::string& name);
  /// A size with a long formula, read off an earlier result that has it. Empty if there is none.
  Expr read_size(const Dim& size);
  void warn(const std::string& text);

  Builder builder;
  Heap heap{builder};
  InputShapes& shapes;
  UniqueNames names;
  Texts warnings;
  /// TorchScript's, which says what some ops meant when the file was written.
  int64_t format_version = INT64_MAX;

 private:
  struct Named {
    std::string name;
    TensorImpl* tensor;
    const Value* first;  // what it held before the first op
    const Value* state = nullptr;
  };

  struct Storage {
    Constant elements;
    Cell* last = nullptr;  // of the tensors in it
  };

  Expr add_state(const std::string& name, const Type& type);

  std::set<std::string> states_;
  std::map<std::string, TensorImpl*> loaded_;
  std::map<std::uint64_t, Storage> storages_;  // by their offsets in the file
  std::vector<Named> inputs_;
  std::vector<Named> weights_;
  HashSet<const TensorImpl*> named_;
  HashMap<std::string, Builder::Axis> sized_;  // by the formulas of the sizes
  Parameters parameters_;
  Expr has_started_;
  std::vector<Program::Output> outputs_;
  UniqueNames ports_;
};

}  // namespace graphmill::from_pytorch
