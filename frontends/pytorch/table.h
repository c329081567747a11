#pragma once

#include "frontends/pytorch/node.h"

namespace graphmill::from_pytorch {

/// What an importer gives: a new tensor, a tuple of new tensors, or any other value, such as a view.
struct Result {
  Result(const Expr& tensor) : tensors{tensor} {}
  Result(Exprs tuple) : tensors(std::move(tuple)) {}
  Result(IValue other) : value(std::move(other)) {}
  Result(TensorImpl& view) : value(view) {}

  Exprs tensors;
  IValue value;
};

using Importer = std::function<Result(Node&)>;

/// The importers of ATen ops, which serve exported programs and TorchScript alike. The one for `add` also imports
/// `add_`, and the one for `slice` also `slice_copy`.
class AtenTable {
 public:
  /// Whether the results are contiguous if all operands are, as those of most layers and of element-wise ops.
  enum class Layout : std::uint8_t { Unknown, Contiguous };

  AtenTable();

  /// `names` are parted by spaces. One without a namespace is in `aten`. It needs its lines in schemas.inc.
  void add(std::string_view names, const Importer& importer);
  /// Sorted.
  Texts names() const;

  /// Imports a call of `op`, such as "aten::add". Without an overload's name, the arguments choose one. Gives nothing
  /// if the op or that overload is not supported.
  std::optional<IValue> call(Import& import, const std::string& op, const std::optional<std::string>& overload,
                             const Arguments& arguments);

 private:
  struct Entry {
    Importer importer;
    Layout layout;
  };

  static IValue run(const Entry& entry, Node& node, const Arguments& arguments);

  HashMap<std::string, Entry> entries_;
  HashMap<std::string, std::vector<Schema>> schemas_;  // parsed when first needed
  Layout layout_ = Layout::Unknown;                    // of the importers being added
};

// One for each file in aten/.
void add_activation_importers(AtenTable& table);
void add_attention_importers(AtenTable& table);
void add_creation_importers(AtenTable& table);
void add_elementwise_importers(AtenTable& table);
void add_image_importers(AtenTable& table);
void add_indexing_importers(AtenTable& table);
void add_joining_importers(AtenTable& table);
void add_linear_importers(AtenTable& table);
void add_normalisation_importers(AtenTable& table);
void add_part_importers(AtenTable& table);
void add_property_importers(AtenTable& table);
void add_quantised_importers(AtenTable& table);
void add_recurrent_importers(AtenTable& table);
void add_reduction_importers(AtenTable& table);
void add_sorting_importers(AtenTable& table);
void add_view_importers(AtenTable& table);
void add_window_importers(AtenTable& table);

}  // namespace graphmill::from_pytorch
