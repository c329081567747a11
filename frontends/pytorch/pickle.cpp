#include "frontends/pytorch/pickle.h"

#include <bit>

#include "formats/binary/little_endian.h"
#include "frontends/pytorch/values/aliasing.h"
#include "ops/algebra.h"
#include "ops/quantisation.h"
#include "support/text.h"

namespace graphmill::from_pytorch {
namespace {

using Kind = Cell::Kind;

enum class Opcode : std::uint8_t {
  // clang-format off
  Mark = '(', EmptyTuple = ')', Stop = '.', BinBytes = 'B', ShortBinBytes = 'C', BinFloat = 'G', BinInt = 'J',
  BinInt1 = 'K', BinInt2 = 'M', None = 'N', BinPersId = 'Q', Reduce = 'R', BinString = 'T', ShortBinString = 'U',
  BinUnicode = 'X', EmptyList = ']', Append = 'a', Build = 'b', Global = 'c', Appends = 'e', BinGet = 'h',
  LongBinGet = 'j', BinPut = 'q', LongBinPut = 'r', SetItem = 's', Tuple = 't', SetItems = 'u', EmptyDict = '}',
  Proto = 0x80, NewObj, Tuple1 = 0x85, Tuple2, Tuple3, NewTrue, NewFalse, Long1, ShortBinUnicode = 0x8c,
  EmptySet = 0x8f, AddItems, StackGlobal = 0x93, Memoize, Frame,
  // clang-format on
};

const std::string& name_in(const IValue& value) {
  require(value.get_if<Global>(), "expected the name of a class, not {}", value.description());
  return value.get_if<Global>()->name;
}

/// From `torch.FloatStorage` or `torch.uint16`.
DType element_type(const std::string& name) {
  using enum DType;
  static const std::map<std::string_view, DType> storages{
      {"Float", Float32}, {"Double", Float64}, {"Half", Float16}, {"BFloat16", BFloat16}, {"Long", Int64},
      {"Int", Int32},     {"Short", Int16},    {"Char", Int8},    {"Byte", UInt8},        {"Bool", Bool},
      {"QInt8", Int8},    {"QUInt8", UInt8},   {"QInt32", Int32},
  };
  const std::string_view word = std::string_view(name).substr(name.rfind('.') + 1);
  const auto found = storages.find(word.substr(0, word.rfind("Storage")));
  const std::optional<DType> dtype = found == storages.end() ? find_dtype(word) : found->second;
  require(dtype == Bool || (dtype && bit_width(*dtype) % 8 == 0), "tensors of {} are not supported", printable(name));
  return *dtype;
}

class Unpickler {
 public:
  Unpickler(Import& import, const Archive& archive, const std::string& name, const SetState& set_state, bool skips)
      : import_(import),
        archive_(archive),
        folder_(name + "/"),
        bytes_(archive[name + ".pkl"].content()),
        set_state_(set_state),
        skips_elements_(skips) {}

  IValue run() {
    for (auto opcode = Opcode(number(1)); opcode != Opcode::Stop; opcode = Opcode(number(1))) step(opcode);
    return pop();
  }

 private:
  std::string_view take(std::uint64_t count) {
    require(count <= bytes_.size() - position_, "it is cut short");
    return std::string_view(bytes_).substr(std::exchange(position_, position_ + count), count);
  }
  std::uint64_t number(int width) { return read_little_endian(take(width), 0, width); }
  int64_t signed_number(std::uint64_t width) {
    require(width <= 8, "it holds an integer of {} bytes", width);
    const std::uint64_t unused = 64 - 8 * width;
    return width == 0 ? 0 : static_cast<int64_t>(number(static_cast<int>(width)) << unused) >> unused;
  }
  std::string line() {
    const std::string_view text = take(std::min(bytes_.find('\n', position_), bytes_.size()) - position_ + 1);
    return std::string(text.substr(0, text.size() - 1));
  }

  void push(IValue value) {
    // A long string may be fetched from the memo any number of times.
    const auto* global = value.get_if<Global>();
    const std::string* text = global ? &global->name : value.get_if<std::string>();
    import_.heap.spend(1 + (text ? std::ssize(*text) / 64 : 0));
    stack_.push_back(std::move(value));
  }
  IValues pop(std::size_t count) {
    require(count <= stack_.size() - (marks_.empty() ? 0 : marks_.back()),
            "it takes more from its stack than is there");
    IValues items(std::make_move_iterator(stack_.end() - static_cast<int64_t>(count)),
                  std::make_move_iterator(stack_.end()));
    stack_.resize(stack_.size() - count);
    return items;
  }
  IValue pop() { return pop(1)[0]; }
  const IValue& top() {
    push(pop());
    return stack_.back();
  }
  IValues pop_to_mark() {
    require(!marks_.empty(), "a mark is missing");
    IValues items = pop(stack_.size() - marks_.back());
    marks_.pop_back();
    return items;
  }
  void add_to_top(const IValues& items) {
    Cell& container = top().container();
    require(container.kind != Kind::Tuple, "it adds to a tuple");
    container.content.items.insert(container.content.items.end(), items.begin(), items.end());
  }
  void recall(std::uint64_t key) {
    require(memo_.contains(key), "it refers to an item {} that it has not defined", key);
    push(memo_.at(key));
  }

  void step(Opcode opcode);
  void build(const IValue& state);
  IValue reduce(const std::string& function, const IValue& arguments);
  TensorImpl& tensor(const IValues& arguments, std::optional<DType> dtype = {});
  TensorImpl& quantised_tensor(const IValues& arguments);

  Import& import_;
  const Archive& archive_;
  std::string folder_;
  std::string bytes_;
  const SetState& set_state_;
  bool skips_elements_;
  std::size_t position_ = 0;
  IValues stack_;
  std::vector<std::size_t> marks_;
  HashMap<std::uint64_t, IValue> memo_;
};

void Unpickler::step(Opcode opcode) {
  using enum Opcode;
  Heap& heap = import_.heap;
  const auto push_text = [&](int width) { push(std::string(take(number(width)))); };
  const auto remember = [&](std::uint64_t key) { memo_[key] = top(); };
  switch (opcode) {
    case Stop: return;
    case Proto: take(1); return;
    case Frame: take(8); return;
    case Mark: return marks_.push_back(stack_.size());
    case None: return push({});
    case NewTrue:
    case NewFalse: return push(opcode == NewTrue);
    case BinInt1: return push(number(1));
    case BinInt2: return push(number(2));
    case BinInt: return push(signed_number(4));
    case Long1: return push(signed_number(number(1)));
    case BinFloat: return push(std::bit_cast<double>(__builtin_bswap64(number(8))));
    case ShortBinUnicode:
    case ShortBinString:
    case ShortBinBytes: return push_text(1);
    case BinUnicode:
    case BinString:
    case BinBytes: return push_text(4);
    case EmptyTuple: return push(heap.tuple({}));
    case Tuple1: return push(heap.tuple(pop(1)));
    case Tuple2: return push(heap.tuple(pop(2)));
    case Tuple3: return push(heap.tuple(pop(3)));
    case Tuple: return push(heap.tuple(pop_to_mark()));
    case EmptyList:
    case EmptySet: return push(heap.list({}));
    case EmptyDict: return push(heap.make(Kind::Dict));
    case Append: return add_to_top(pop(1));
    case SetItem: return add_to_top(pop(2));
    case Appends:
    case AddItems:
    case SetItems: return add_to_top(pop_to_mark());
    case BinPut: return remember(number(1));
    case LongBinPut: return remember(number(4));
    case Memoize: return remember(memo_.size());
    case BinGet: return recall(number(1));
    case LongBinGet: return recall(number(4));
    case BinPersId: return push(pop());  // ("storage", type, key, device, count), which serves as it is
    case Build: return build(pop());
    case Global: {
      const std::string module = line();
      return push(from_pytorch::Global{module + "." + line()});
    }
    case StackGlobal: {
      const IValues parts = pop(2);
      return push(from_pytorch::Global{parts[0].text() + "." + parts[1].text()});
    }
    case NewObj: return push(heap.make(Kind::Object, {}, name_in(pop(2)[0])));
    case Reduce: {
      const IValues call = pop(2);
      return push(reduce(name_in(call[0]), call[1]));
    }
  }
  fail("it has the opcode {:#04x}, which PyTorch does not write", static_cast<int>(opcode));
}

void Unpickler::build(const IValue& state) {
  Cell* object = top().if_container();
  if (object && object->kind == Kind::Object && set_state_) set_state_(*object, state);
}

IValue Unpickler::reduce(const std::string& function, const IValue& arguments) {
  Heap& heap = import_.heap;
  if (!arguments.is_sequence()) return heap.make(Kind::Tuple, {arguments}, function);  // the member of an enum
  const IValues& given = arguments.items();
  const auto expect = [&](std::size_t count) { require(given.size() >= count, "{} lacks arguments", function); };
  if (function == "collections.OrderedDict") return heap.make(Kind::Dict);
  if (function == "torch._utils._rebuild_tensor_v2" || function == "torch._utils._rebuild_tensor") return tensor(given);
  if (function == "torch._utils._rebuild_qtensor") return quantised_tensor(given);
  if (function == "torch._utils._rebuild_tensor_v3") {
    expect(7);
    return tensor(sublist(given, 0, 6), element_type(name_in(given[6])));
  }
  if (function == "torch._tensor._rebuild_from_type_v2") {
    expect(3);
    if (name_in(given[1]) == "torch.Tensor") return tensor(given[2].items());
  }
  if (function.starts_with("torch._utils._rebuild_parameter") || function.starts_with("torch.jit._pickle.") ||
      function == "torch.device") {
    expect(1);
    return given[0];
  }
  return heap.make(Kind::Object, {}, function);
}

TensorImpl& Unpickler::tensor(const IValues& arguments, std::optional<DType> dtype) {
  require(arguments.size() >= 4 && arguments[0].items().size() >= 3, "a tensor lacks its storage or its sizes");
  const bool has_flags =
      arguments.size() > 6 && arguments[6].if_container() && !arguments[6].container().content.items.empty();
  require(!has_flags, "a tensor is negated or conjugated lazily; save tensor.resolve_neg().resolve_conj()");
  const IValues& storage = arguments[0].items();
  if (!dtype) dtype = element_type(name_in(storage[1]));
  const Ints sizes = arguments[2].ints();
  import_.heap.spend(std::ssize(sizes));
  if (skips_elements_) return new_contiguous(import_.heap, full(import_.builder, to_shape(sizes), 0, *dtype));
  return import_.load(
      {archive_[folder_ + storage[2].text()], *dtype, arguments[1].integer(), sizes, arguments[3].ints()});
}

TensorImpl& Unpickler::quantised_tensor(const IValues& arguments) {
  require(arguments.size() >= 5 && arguments[4].items().size() >= 3, "a quantised tensor lacks its scale");
  Heap& heap = import_.heap;
  const Expr steps = read(heap, tensor(sublist(arguments, 0, 4)));
  const IValues& scheme = arguments[4].items();
  const auto parameter = [&](const IValue& value, DType dtype) {
    return cast_to(value.if_tensor() ? read(heap, value.tensor()) : value.scalar(import_.builder), dtype);
  };
  require(!name_in(scheme[0]).ends_with("float_qparams"), "zero points that are floats are not supported");
  const Grid grid{parameter(scheme[1], DType::Float32), parameter(scheme[2], steps.dtype())};
  const int64_t axis = scheme.size() > 3 ? scheme[3].integer() : 0;
  TensorImpl& result = new_contiguous(heap, ops::dequantize({steps, grid.scale, grid.zero_point}, {{"axis", axis}}));
  result.grid = grid;
  return result;
}

}  // namespace

IValue unpickle(Import& import, const Archive& archive, const std::string& name, const SetState& set_state,
                bool skips_elements) {
  return at(name + ".pkl", [&] { return Unpickler(import, archive, name, set_state, skips_elements).run(); });
}

}  // namespace graphmill::from_pytorch
