#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "ir/program.h"

namespace graphmill {

/// What `--dim` and `--input` say. Frontends add their inputs through it, so that they import with all that is known.
class InputShapes {
 public:
  InputShapes() = default;
  /// `dims`: `NAME=8`, `NAME=1..512` or `NAME=64,128`, with `@128` after it for the usual size. `inputs`:
  /// `NAME=1,3,224..512,224|256`, with `:int64` after it for the type. An input that is given several times has just
  /// those shapes. `fed`: the inputs that the user has data for.
  InputShapes(const Texts& dims, const Texts& inputs, const Texts& fed = {});

  /// More `dims`, which yield to the others and which the model need not have.
  void add_default_dims(const Texts& dims);

  /// For a format in which two axes of one name need not be equal. Call it first, with the types of all inputs. A name
  /// that one input has twice then ties no axes together, and `--input` can part any others.
  void take_names_as_hints(const Types& declared);
  /// Whether the user has named this input, by a flag or in the data.
  bool is_named(const std::string& input) const { return inputs_.contains(input) || fed_.contains(input); }
  /// Whether `--input` gives the shape of this input, and whether `--dim` gives the sizes of this dimension.
  bool has_shape(const std::string& input) const { return inputs_.contains(input); }
  bool has_sizes(const std::string& dim) const { return dims_.contains(dim); }
  /// The element type that `--input` gives this input, for a file that may have none.
  std::optional<DType> dtype_of(const std::string& input) const;

  /// Adds an input of the declared type, narrowed by the flags. A declared size is a constant, a symbol or unknown.
  Value& add_input(Program& program, const std::string& name, const Type& declared);

  /// After loading: a flag that named nothing is a usage error.
  void check_all_used() const;

 private:
  /// Whether an axis gets a symbol of its own, though it has the name of others.
  bool is_parted(const std::string& name, const Symbol* asked) const;
  Dim size_of_axis(const Dim& declared, const std::string& own_name, const Symbol* asked);
  void rebind(const Program& program) const;
  void list_sizes(Program& program, const Value& input) const;

  std::map<std::string, Symbol> dims_;  // by --dim
  std::set<std::string> default_dims_;
  std::map<std::string, std::vector<Ints>> listed_shapes_;
  std::map<std::string, std::vector<Symbol>> inputs_;
  std::map<std::string, std::optional<DType>> dtypes_;
  std::set<std::string> fed_;
  bool are_names_hints_ = false;
  std::set<std::string> repeated_names_;
  std::map<std::string, Symbol> bound_by_inputs_;
  std::map<std::string, Dim> seen_dims_;
  std::set<std::string> seen_names_;
  std::set<std::string> seen_inputs_;
};

}  // namespace graphmill
