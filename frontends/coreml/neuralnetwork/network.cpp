#include "frontends/coreml/neuralnetwork/network.h"

#include "frontends/coreml/neuralnetwork/weights.h"
#include "ops/algebra.h"
#include "ops/control.h"
#include "support/text.h"

namespace graphmill::from_coreml {
namespace {

// `loopBreak` and `loopContinue` set these two blobs. No file has their names, which are not UTF-8.
const std::string leaves_iteration =
    "\xFF"
    "continue";
const std::string leaves_loop =
    "\xFF"
    "break";

Expr is_true(const Expr& blob) {
  const Expr x = reshaped(blob, {});
  return is_float(x.dtype()) ? ops::abs(x) > 1e-6 : cast_to(x, DType::Bool);
}

Attribute custom_value(const Message& value) {
  const std::string_view field = value.which().name;
  if (field == "stringValue") return value.text(field);
  if (field == "doubleValue") return value.real(field);
  return field == "boolValue" ? Attribute(value.flag(field)) : Attribute(value.integer(field));
}

}  // namespace

NetworkReader::Step::Step(const Message& message)
    : layer(message),
      name(message.text("name")),
      kind(at("layer " + quote(name), [&] { return &message.which(coreml::first_kind); })),
      inputs(message.texts("input")),
      outputs(message.texts("output")) {
  if (kind->name != "branch" && kind->name != "loop") return;
  for (const char* field :
       kind->name == "loop" ? std::array{"conditionNetwork", "bodyNetwork"} : std::array{"ifBranch", "elseBranch"}) {
    const std::vector<Message> layers = message[kind->name][field].all("layers");
    blocks.emplace_back(layers.begin(), layers.end());
  }
}

void NetworkReader::Usage::add(Steps steps) {
  layers += std::ssize(steps);
  for (const Step& step : steps) {
    for (const std::string& blob : step.inputs) ++reads[blob];
    for (const std::string& blob : step.outputs) ++writes[blob];
    if (step.kind->name == "loopBreak") ++writes[leaves_loop];
    if (step.kind->name == "loopBreak" || step.kind->name == "loopContinue") ++writes[leaves_iteration];
    const bool had_break = writes.contains(leaves_loop);
    const bool had_jump = writes.contains(leaves_iteration);
    for (const Steps block : step.blocks) add(block);
    if (step.kind->name != "loop") continue;
    // A jump concerns the innermost loop alone.
    if (!had_break) writes.erase(leaves_loop);
    if (!had_jump) writes.erase(leaves_iteration);
  }
}

NetworkReader::NetworkReader(Builder& builder, const Message& network, const Texts& kept) : builder_(&builder) {
  for (const auto add_layers : {add_elementwise_layers, add_generator_layers, add_image_layers, add_indexing_layers,
                                add_layout_layers, add_learned_layers, add_recurrent_layers, add_reduction_layers}) {
    add_layers(importers_);
  }
  for (const Message& layer : network.all("layers")) steps_.emplace_back(layer);
  require(!steps_.empty(), "its network has no layers");
  usage_.add(steps_);
  reads_left_ = 100 * usage_.layers + 100'000;
  for (const std::string& blob : kept) ++usage_.reads[blob];
  has_rank5_blobs_ =
      network.word("arrayInputShapeMapping") == "RANK5_ARRAY_MAPPING" &&
      network.word("imageInputShapeMapping") == "RANK5_IMAGE_MAPPING" &&
      std::ranges::all_of(steps_, [](const Step& step) { return step.kind->number < coreml::first_layer_of_ios13; });
}

std::string NetworkReader::last_blob() const { return steps_.back().outputs.empty() ? "" : steps_.back().outputs[0]; }

void NetworkReader::define(const std::string& blob, Expr value) {
  if (value.type().has_rank()) {
    require(value.rank() <= 5, "{} is {}, and Core ML has no rank above 5", quote(blob), value.type());
    if (value.rank() == 0) value = unsqueezed(value, {0});
    if (has_rank5_blobs_ && value.rank() == 5 && value.dim(0) == 1) value = squeezed(value, {0});
  }
  if (value->name.empty() && blob != leaves_iteration && blob != leaves_loop) value->name = blob;
  scopes_.back()[blob] = value.get();
}

Value* NetworkReader::find(const std::string& blob) const {
  for (const auto& scope : scopes_ | std::views::reverse) {
    if (const auto found = scope.find(blob); found != scope.end()) return found->second;
  }
  return nullptr;
}

Expr NetworkReader::operator[](const std::string& blob) const {
  Value* value = find(blob);
  require(value != nullptr, "nothing before it writes {}", quote(blob));
  return builder_->use(value);
}

bool NetworkReader::is_read_outside(const std::string& blob, const Usage& inside) const {
  const auto count = [&](const Usage& usage) { return usage.reads.contains(blob) ? usage.reads.at(blob) : 0; };
  return count(usage_) > count(inside);
}

void NetworkReader::read(Steps steps) {
  for (std::size_t i = 0; i < steps.size(); ++i) {
    const Step& step = steps[i];
    at([&] { return fmt::format("{} {}", step.kind->name, quote(step.name)); }, [&] { read_layer(step); });
    const bool may_jump = find(leaves_iteration) && Usage(steps.subspan(i, 1)).writes.contains(leaves_iteration);
    if (!may_jump) continue;
    const bool may_go_on = step.kind->name == "branch" && i + 1 < steps.size();
    if (may_go_on) read_branch(is_true((*this)[leaves_iteration]), {}, steps.subspan(i + 1));
    return;
  }
}

void NetworkReader::read_layer(const Step& step) {
  require(--reads_left_ > 0, "its loops are nested too deep");
  const std::string kind(step.kind->name);
  builder_->set_origin({step.name, kind});
  if (kind == "loopBreak" || kind == "loopContinue") {
    require(find(leaves_iteration) != nullptr, "is not inside the body of a loop");
    define(leaves_iteration, builder_->scalar(1, DType::Float32));
    if (kind == "loopBreak") define(leaves_loop, builder_->scalar(1, DType::Float32));
    return;
  }
  if (kind == "loop") return read_loop(step);
  const Message parameters = step.layer[kind];
  const Exprs inputs = map(step.inputs, [&](const std::string& blob) { return (*this)[blob]; });
  const Layer layer(*builder_, program_ops_, step.name, parameters, inputs, std::ssize(step.outputs));
  if (kind == "branch") return read_branch(is_true(layer.input()), step.blocks[0], step.blocks[1]);

  require(!step.outputs.empty(), "has no output");
  const Exprs results = kind == "custom" ? read_custom_layer(step, layer) : importers_.at(kind)(layer);
  require(results.size() == step.outputs.size(), "has {}, but names {}", counted(results.size(), "output"),
          step.outputs.size());
  for (std::size_t i = 0; i < results.size(); ++i) define(step.outputs[i], results[i]);
}

/// Its weights follow its inputs. Unless it declares the rank of a result, that is taken to be the first input's.
Exprs NetworkReader::read_custom_layer(const Step& step, const Layer& layer) {
  Exprs operands = layer.input_count() > 0 ? layer.floats() : Exprs();
  Types results(step.outputs.size(), {DType::Float32, unknown_shape(operands.empty() ? 5 : operands[0].rank())});
  for (std::size_t i = 0; const Message& tensor : step.layer.all("outputTensor")) {
    require(i < results.size() && tensor.size("rank") <= 5, "outputTensor does not fit its outputs");
    results[i++] = {DType::Float32, unknown_shape(tensor.size("rank"))};
  }
  for (const Message& weights : layer->all("weights")) {
    const bool is_opaque = weights.has("rawValue") && !weights.has("quantization");
    operands.push_back(is_opaque ? builder_->constant(weights.elements("rawValue", DType::UInt8))
                                 : float_weights(*builder_, weights, {-1}));
  }
  Attributes attributes;
  for (const Message& entry : layer->all("parameters"))
    attributes = updated(attributes, {{entry.text("key"), custom_value(entry["value"])}});
  return builder_->opaque("custom." + layer->text("className"), Operands(operands), attributes, results);
}

Exprs NetworkReader::in_scope(const Texts& blobs, const std::function<void()>& work) {
  scopes_.emplace_back();
  work();
  Exprs values = map(blobs, [&](const std::string& blob) { return cast_to((*this)[blob], DType::Float32); });
  scopes_.pop_back();
  return values;
}

/// A new blob outlives the branch only if both sides write it.
void NetworkReader::read_branch(const Expr& condition, Steps when_true, Steps when_false) {
  const std::array sides{Usage(when_true), Usage(when_false)};
  Usage both = sides[0];
  both.add(when_false);
  Texts results;
  for (const auto& [blob, count] : both.writes) {
    const bool is_new_in_both = sides[0].writes.contains(blob) && sides[1].writes.contains(blob);
    if (find(blob) || (is_new_in_both && is_read_outside(blob, both))) results.push_back(blob);
  }
  if (results.empty()) return;
  const auto side = [&](Steps steps) -> Builder::Body {
    return [&, steps](const Exprs&) { return in_scope(results, [&] { read(steps); }); };
  };
  const Exprs values = builder_->build_all(ops::cond, {condition}, {}, {side(when_true), side(when_false)});
  for (std::size_t i = 0; i < results.size(); ++i) define(results[i], values[i]);
}

/// Reads the body and then the condition, and gives whether to go on.
Expr NetworkReader::read_iteration(const Step& loop) {
  const std::string condition = loop.layer["loop"].text("conditionVar");
  Value* const outer_jump = find(leaves_iteration);
  Value* const outer_break = find(leaves_loop);
  for (const std::string& flag : {leaves_iteration, leaves_loop}) define(flag, builder_->scalar(0, DType::Float32));
  read(loop.blocks[1]);
  const Expr has_left = is_true((*this)[leaves_loop]);
  scopes_.back()[leaves_iteration] = outer_jump;
  scopes_.back()[leaves_loop] = outer_break;
  if (condition.empty()) return ~has_left;
  if (has_left->scalar() != 0) {
    read_branch(has_left, {}, loop.blocks[0]);
    return ~has_left & is_true((*this)[condition]);
  }
  read(loop.blocks[0]);
  return is_true((*this)[condition]);
}

void NetworkReader::read_loop(const Step& loop) {
  const Message parameters = loop.layer["loop"];
  const std::string condition = parameters.text("conditionVar");
  const int64_t limit = parameters.integer("maxLoopIterations");
  Expr iterations = !loop.inputs.empty() ? reshaped(cast_to((*this)[loop.inputs[0]], DType::Int64), {})
                    : limit > 0          ? size_value(*builder_, limit)
                                         : Expr();
  require(iterations || !condition.empty(), "has no condition and no number of iterations");
  const Usage test(loop.blocks[0]);
  std::set<std::string> temporaries;  // of the condition, which need not be carried
  for (const auto& [blob, count] : test.writes) {
    if (!find(blob) && !is_read_outside(blob, test)) temporaries.insert(blob);
  }
  read(loop.blocks[0]);
  Expr goes_on = condition.empty() ? Expr() : is_true((*this)[condition]);

  // Without a condition the body is sure to run, and so its new blobs outlive it. The first iteration makes them.
  const Usage inside({&loop, 1});
  const auto escapes = [&](const auto& write) { return !find(write.first) && is_read_outside(write.first, inside); };
  if (condition.empty() && std::ranges::any_of(inside.writes, escapes)) {
    goes_on = read_iteration(loop);
    iterations = iterations - 1;
  }

  Texts variables;
  for (const auto& [blob, count] : inside.writes) {
    if (find(blob) && !temporaries.contains(blob)) variables.push_back(blob);
  }
  if (variables.empty()) return;

  const auto iteration = [&](const Exprs& inputs) {
    Expr verdict;
    const Exprs next = in_scope(variables, [&] {
      for (std::size_t i = 0; i < variables.size(); ++i) define(variables[i], inputs[i + 1]);
      verdict = read_iteration(loop);
    });
    return Exprs(joined({verdict}, next));
  };
  const Exprs operands = joined({iterations, goes_on}, in_scope(variables, [] {}));
  const Exprs values = builder_->build_all(ops::for_loop, Operands(operands), {}, {iteration});
  for (std::size_t i = 0; i < variables.size(); ++i) define(variables[i], values[i]);
}

}  // namespace graphmill::from_coreml
