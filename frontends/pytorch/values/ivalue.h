#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "ir/builder.h"

// What a variable of a PyTorch program holds while the program is imported.
namespace graphmill::from_pytorch {

struct Cell;
struct TensorImpl;
class IValue;
using IValues = std::vector<IValue>;

/// A Python bool, int or float that is known only at run time: a scalar of bool, int64 or float64.
struct Symbolic {
  Expr value;
  friend bool operator==(const Symbolic& a, const Symbolic& b) { return a.value.get() == b.value.get(); }
};

/// The dotted name of a function, a class or a namespace. It is only ever compared with names that we know.
struct Global {
  std::string name;
  bool operator==(const Global&) const = default;
};

/// What TorchScript assigns on a path that never reads it.
struct Uninitialised {
  bool operator==(const Uninitialised&) const = default;
};

/// None by default. Tensors and containers belong to the Heap, and compare by identity.
class IValue {
 public:
  IValue() = default;
  template <std::integral T>
  IValue(T number) : content_(static_cast<std::conditional_t<std::is_same_v<T, bool>, bool, int64_t>>(number)) {}
  IValue(double number) : content_(number) {}
  IValue(std::string text) : content_(std::move(text)) {}
  IValue(Global global) : content_(std::move(global)) {}
  IValue(Uninitialised nothing) : content_(nothing) {}
  IValue(TensorImpl& tensor) : content_(&tensor) {}
  IValue(Cell& container) : content_(&container) {}
  /// The Python number in a tensor of one element. It is Symbolic unless that is constant.
  static IValue number(const Expr& single);

  template <class T>
  const T* get_if() const {
    return std::get_if<T>(&content_);
  }
  bool is_none() const { return get_if<std::monostate>(); }
  TensorImpl* if_tensor() const { return get_if<TensorImpl*>() ? *get_if<TensorImpl*>() : nullptr; }
  Cell* if_container() const { return get_if<Cell*>() ? *get_if<Cell*>() : nullptr; }
  bool is_sequence() const;
  /// Bool, Int64 or Float64, if it is a number.
  std::optional<DType> number_type() const;

  // Each of these refuses a value of another kind. The first three throw NotKnown for a Symbolic.
  bool boolean() const { return real() != 0; }
  int64_t integer() const;
  double real() const;
  const std::string& text() const;
  TensorImpl& tensor() const;
  Cell& container() const;
  /// Of a tuple or a list. Throws NotKnown if their number is settled at run time.
  const IValues& items() const;
  Ints ints() const { return map(items(), std::mem_fn(&IValue::integer)); }
  /// A number as a scalar of its `number_type`.
  Expr scalar(Builder& builder) const;

  /// "a list", for errors.
  std::string description() const;
  bool operator==(const IValue&) const = default;

 private:
  [[noreturn]] void fail_expecting(std::string_view wanted) const;

  std::variant<std::monostate, bool, int64_t, double, std::string, Symbolic, Global, Uninitialised, TensorImpl*, Cell*>
      content_;
};

/// What a Cell holds at one point of the program.
struct Content {
  IValues items;      // those of a dictionary or an object are keys and values in turn
  Expr value;         // in their place: the elements of a storage, or a list that is built at run time
  std::string doubt;  // if not empty, why it cannot be told
};

/// Anything that a program can change. Change it only through the Heap.
struct Cell {
  enum class Kind : std::uint8_t { Variable, Storage, Tuple, List, Dict, Object };

  /// Refuses content that is in doubt.
  const Content& known() const;
  /// Where the value for a key is among the items.
  std::optional<std::size_t> position_of(const IValue& key) const;
  const IValue* find(const IValue& key) const;

  Kind kind = Kind::Variable;
  Content content;
  std::string type;                       // the class of an object, a named tuple or the member of an enum
  int64_t scope = 0;                      // the one in which it was made
  std::vector<Cell*>* aliases = nullptr;  // all the cells that may be this one at run time
};

/// From TorchScript's numbers for element types, and back.
DType dtype_numbered(int64_t number);
int64_t number_of(DType dtype);

}  // namespace graphmill::from_pytorch
