#include "inspect/neural_engine.h"

#include "convert/written.h"
#include "eval/stored.h"
#include "ops/suppression.h"
#include "rewrite/kv_cache.h"
#include "support/hash_map.h"
#include "support/text.h"

namespace graphmill {
namespace {

bool gives(const Op& op, const std::function<bool(DType)>& is_wanted) {
  return std::ranges::any_of(op.results(),
                             [&](const Value* x) { return x->type().is_tensor() && is_wanted(x->dtype()); });
}

bool has_odd_stride(const Op& op) {
  const auto is_odd = [](int64_t stride) {
    for (const int64_t factor : {2, 3}) {
      while (stride > 1 && stride % factor == 0) stride /= factor;
    }
    return stride > 1;
  };
  return find_attribute(op.attributes(), "strides") && std::ranges::any_of(op.ints("strides"), is_odd);
}

class Survey {
 public:
  explicit Survey(ModelView model) : model_(model) {
    for (const Program& function : model) {
      function_ = &function;
      check_ports();
      function.body().walk(
          [&](const Op& op) { has_float16_ |= gives(op, [](DType dtype) { return dtype == DType::Float16; }); });
      function.body().walk([&](const Op& op) { check(op); });
    }
    constexpr std::uint64_t most_bytes = 1'000'000'000;
    function_ = nullptr;
    if (const std::uint64_t bytes = weight_bytes(model); bytes > most_bytes)
      note("more than an iPhone's 1 GB of weights", "the model, with " + human_bytes(bytes),
           "--chunk-size 1GB, or --compress");
  }

  std::vector<Obstacle> obstacles;

 private:
  void note(const std::string& cause, std::string place, const std::string& remedy = "") {
    if (function_ && model_.has_named_functions()) place = fmt::format("{} of {}", place, printable(function_->name));
    if (!seen_.insert(cause + place).second) return;  // reading may make several ops of one
    const auto known = std::ranges::find(obstacles, cause, &Obstacle::cause);
    ++(known != obstacles.end() ? *known : obstacles.emplace_back(cause, place, 0, remedy)).count;
  }

  void check_ports() {
    for (const Symbol& symbol : function_->symbols()) {
      if (symbol.sizes.empty())
        note("a range of sizes, of which only the default can run there", "the size " + printable(symbol.name),
             "one size or a list, with --dim or --function");
    }
    for (const Port& port : joined(input_ports(*function_), output_ports(*function_))) {
      if (port.kind == Port::Kind::Array && port.type.holds(DType::Float32) &&
          !ops::coreml::final_suppression(function_->body()))
        note("a float32 input or output, which is cast on each call", quote(port.name), "--float16-ports");
    }
    constexpr int64_t state_width = 32;
    for (const Port& port : input_ports(*function_)) {
      if (port.kind == Port::Kind::State && port.type.is_fixed() && port.type.rank() > 0 &&
          port.type.dim(-1).value() % state_width != 0)
        note("a state whose last axis is no multiple of 32, which is reported to fail there", quote(port.name),
             port.name == "filled_positions" ? "--kv-cache with such a multiple" : "");
    }
  }

  /// An op's origin has its type in Core ML.
  void check(const Op& op) {
    const std::string& type = op.origin().type;
    const std::string place = op.place();
    if (op.is(ops::coreml::suppression) || type == "cast") return;
    if (op.def().decompresses && is_stored(op.result())) {
      if (find_attribute(op.attributes(), "block_size") && op.integer("block_size") > 0 && op.rank() > 0 &&
          op.integer("block_size") < op.type().dim(op.integer("axis")).value())
        note("weights with a scale for each block, and not for each channel", place, "--block-size 0");
    } else if (type == "shape") {
      note("a shape that is computed at run time", place, "one size for each function, with --dim or --function");
    } else if (contains(Texts{"lstm", "gru", "rnn"}, type)) {
      note("a recurrent layer", place);
    } else if (contains(Texts{"while_loop", "cond"}, type)) {
      note("a loop or a branch", place,
           function_->metadata.contains(kv_cache_key) ? "a longer --function for the first call" : "");
    } else if (type.starts_with("scatter") || contains(Texts{"topk", "argsort", "non_zero"}, type)) {
      note("an op that scatters, sorts or selects", place, "--output, to cut the model before it");
    } else if (type == "scaled_dot_product_attention") {
      note("Core ML's own attention op, which is reported to fail there", place, "leave out --native-attention");
    } else if (gives(op, [](DType dtype) { return dtype == DType::Float32; })) {
      note("an op in float32", place, float32_remedy());
    } else if (gives(op, [](DType dtype) { return is_integer(dtype) && bit_width(dtype) > 16; }) &&
               !gives(op, is_float) && works_on_integers(op)) {
      note("an op on 32-bit integers", place);
    } else if (has_odd_stride(op)) {
      note("a stride with a factor other than 2 and 3", place);
    }
  }

  /// A decoder keeps its positions and masks in float32 on purpose.
  std::string float32_remedy() const {
    if (!has_float16_) return "--precision float16";
    return function_->metadata.contains(kv_cache_key) ? "" : "--calibrate, if the data shows that float16 is safe";
  }

  /// Reading an op on floats may add some that compute its indices.
  static bool works_on_integers(const Op& op) { return op.name() == op.origin().type; }

  ModelView model_;
  const Program* function_ = nullptr;
  bool has_float16_ = false;
  HashSet<std::string> seen_;
};

}  // namespace

std::vector<Obstacle> neural_engine_obstacles(ModelView model) { return Survey(model).obstacles; }

}  // namespace graphmill
