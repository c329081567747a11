#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <variant>

#include "formats/coreml/target.h"
#include "ir/builder.h"

namespace graphmill::from_coreml {

/// What a name stands for in a package. The IR has no tensors of strings.
using Binding = std::variant<Value*, Texts>;

/// An op of a package while it is imported. An error thrown meanwhile gets its place put before it.
class Node {
 public:
  using Parameters = std::map<std::string, std::vector<Binding>, std::less<>>;

  Node(Builder& builder, coreml::Target target, Parameters parameters, Types declared,
       std::vector<Builder::Body> blocks)
      : builder_(&builder),
        target_(target),
        parameters_(std::move(parameters)),
        declared_(std::move(declared)),
        blocks_(std::move(blocks)) {}

  Builder& builder() const { return *builder_; }
  /// The version of the op set that the package uses.
  coreml::Target target() const { return target_; }
  /// The type that the package gives a result. The importer's result is cast to its element type.
  const Type& declared(std::size_t result = 0) const;
  std::size_t result_count() const { return declared_.size(); }
  const std::vector<Builder::Body>& blocks() const { return blocks_; }

  bool has(std::string_view name) const { return parameters_.contains(name); }
  /// Refuses one that is absent.
  Expr operator[](std::string_view name) const;
  Expr optional(std::string_view name) const { return has(name) ? (*this)[name] : Expr(); }
  const std::vector<Binding>& bindings(std::string_view name) const;
  Exprs tuple(std::string_view name) const;
  /// As float32, if it is float16: an op that we build from several must still be rounded only once.
  Expr wide(std::string_view name) const;
  /// Optional operands in one type, since from iOS17 weights may be of another float type than `x`.
  Exprs promoted(std::initializer_list<std::string_view> names) const;
  /// Integers as int64.
  Expr positions(std::string_view name) const;

  // Constant parameters. Each refuses one that is absent, unless it has a fallback.
  bool flag(std::string_view name, bool fallback = false) const { return integer(name, fallback ? 1 : 0) != 0; }
  int64_t integer(std::string_view name, std::optional<int64_t> fallback = {}) const;
  double real(std::string_view name, std::optional<double> fallback = {}) const;
  Ints ints(std::string_view name, std::optional<Ints> fallback = {}) const;
  /// In lower case, as Core ML takes either.
  std::string word(std::string_view name, std::optional<std::string> fallback = {}) const;
  const std::string& text(std::string_view name) const;
  const Constant& constant(std::string_view name) const;

  /// Stands in for an op that has no importer.
  Exprs opaque(const std::string& type) const;

 private:
  Builder* builder_;
  coreml::Target target_;
  Parameters parameters_;
  Types declared_;
  std::vector<Builder::Body> blocks_;
};

/// Importers by the op's type. Each builds the results that Apple's definition gives the op.
using ImporterTable = std::unordered_map<std::string, std::function<Exprs(const Node&)>>;

ImporterTable builtin_importers();

// One for each file in ops/.
void add_box_importers(ImporterTable& table);
void add_compression_importers(ImporterTable& table);
void add_control_importers(ImporterTable& table);
void add_elementwise_importers(ImporterTable& table);
void add_image_importers(ImporterTable& table);
void add_indexing_importers(ImporterTable& table);
void add_layer_importers(ImporterTable& table);
void add_layout_importers(ImporterTable& table);
void add_recurrent_importers(ImporterTable& table);
void add_reduction_importers(ImporterTable& table);

}  // namespace graphmill::from_coreml
