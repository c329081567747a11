#include "verify/port_mapping.h"

#include <set>

#include "eval/compare.h"
#include "eval/sizes.h"
#include "support/text.h"
#include "support/unique_names.h"
#include "verify/pixels.h"

namespace graphmill {
namespace {

template <class Ports, class Name>
Texts keys_of(const Ports& ports, const Name& name) {
  return map(ports, [&](const auto& port) { return to_identifier(std::invoke(name, port), "var_"); });
}

/// The place of each of `wanted` among `offered`.
Ints paired(const Texts& wanted, const Texts& offered, Pairing pairing) {
  std::map<std::string_view, int64_t> offers;
  for (int64_t i = 0; const std::string& key : offered) offers.emplace(key, i++);
  const Ints places =
      map(wanted, [&](const std::string& key) { return offers.contains(key) ? offers.at(key) : std::ssize(offered); });
  const std::set<int64_t> distinct(places.begin(), places.end());
  const bool names_fit = distinct.size() == places.size() && !distinct.contains(std::ssize(offered));
  return pairing == Pairing::ByNameIfPossible && names_fit ? places : iota(0, std::ssize(wanted));
}

/// The outputs that write states pair up as their inputs do, since a format with states gives them no place.
Ints paired_outputs(const Program& source, const Program& converted, const Ints& inputs, Pairing pairing) {
  const std::vector<Program::Output> olds = source.outputs();
  const std::vector<Program::Output> news = converted.outputs();
  require(olds.size() <= news.size(), "it has {}, and the source {}", counted(news.size(), "output"), olds.size());
  const auto position = [](const std::vector<Program::Output>& outputs, const State& state) -> int64_t {
    return std::ranges::find(outputs, state.output, &Program::Output::name) - outputs.begin();
  };
  Ints places(olds.size());
  Ints open_olds = iota(0, std::ssize(olds));
  Ints open_news = iota(0, std::ssize(news));
  const Values old_inputs = picked(source.inputs(), inputs);
  const Values new_inputs = converted.inputs();
  for (std::size_t i = 0; i < old_inputs.size(); ++i) {
    const State* old = source.ports.state_read_by(old_inputs[i]->name);
    const State* now = converted.ports.state_read_by(new_inputs[i]->name);
    if (!old || !now) continue;
    places.at(position(olds, *old)) = position(news, *now);
    std::erase(open_olds, position(olds, *old));
    std::erase(open_news, position(news, *now));
  }
  const Ints rest = paired(keys_of(picked(olds, open_olds), &Program::Output::name),
                           keys_of(picked(news, open_news), &Program::Output::name), pairing);
  for (std::size_t i = 0; i < rest.size(); ++i) places[open_olds[i]] = open_news[rest[i]];
  return places;
}

/// The image for which the converted program, and not yet the source, takes pixels.
const Image* added_image(const Program& source, const Value& old, const Program& converted, const Value& now) {
  return source.ports.image(old.name) ? nullptr : converted.ports.image(now.name);
}

void narrow(Symbol& symbol, const Dim& allowed) {
  if (!allowed.is_constant() && !allowed.symbol()) return;
  const Symbol other = allowed.symbol() ? *allowed.symbol() : Symbol{.min = allowed.value(), .max = allowed.value()};
  const bool is_listed = !symbol.sizes.empty() || !other.sizes.empty();
  Ints sizes = other.sizes.empty() ? symbol.sizes : other.sizes;
  std::erase_if(sizes, [&](int64_t size) { return !allows(symbol, size) || !allows(other, size); });
  symbol = {symbol.name, std::max(symbol.min, other.min), std::min(symbol.max, other.max), sizes};
  require(symbol.min <= symbol.max && is_listed != sizes.empty(), "the two models allow no common size for {}",
          quote(symbol.name));
}

}  // namespace

PortMapping::PortMapping(const Program& source, const Program& converted, Pairing pairing)
    : source_(&source),
      converted_(&converted),
      inputs_(paired(keys_of(converted.inputs(), &Value::name), keys_of(source.inputs(), &Value::name), pairing)) {
  // Core ML gives a model without inputs one that it does not use.
  require(inputs_.size() <= source.inputs().size() || source.inputs().empty(), "it has {}, and the source {}",
          counted(inputs_.size(), "input"), source.inputs().size());
  if (source.inputs().empty()) inputs_.clear();
  outputs_ = paired_outputs(source, converted, inputs_, pairing);
}

std::vector<Symbol> PortMapping::symbols() const {
  std::vector<Symbol> symbols = source_->symbols();
  const Values olds = picked(source_->inputs(), inputs_);
  const Values inputs = converted_->inputs();
  for (std::size_t i = 0; i < olds.size(); ++i) {
    if (!olds[i]->type().has_rank() || !inputs[i]->type().has_rank()) continue;
    Shape allowed = inputs[i]->shape();
    if (const Image* image = added_image(*source_, *olds[i], *converted_, *inputs[i]); image && allowed.size() == 4)
      allowed = sublist(image->channels_last ? picked(allowed, {0, 2, 3, 1}) : allowed, -olds[i]->rank());
    for (int64_t axis = 0; std::ssize(allowed) == olds[i]->rank() && axis < olds[i]->rank(); ++axis) {
      const Symbol* symbol = olds[i]->shape()[axis].symbol();
      if (symbol) narrow(*std::ranges::find(symbols, symbol->name, &Symbol::name), allowed[axis]);
    }
  }
  return symbols;
}

std::map<std::string, Dim::Bounds> PortMapping::input_bounds() const {
  std::map<std::string, Dim::Bounds> bounds = source_->input_ranges;
  const Values olds = picked(source_->inputs(), inputs_);
  const Values inputs = converted_->inputs();
  for (std::size_t i = 0; i < olds.size(); ++i) {
    const Image raw;
    const Image* image = source_->ports.image(olds[i]->name) ? &raw : converted_->ports.image(inputs[i]->name);
    if (!image) continue;
    const auto [low, high] = std::minmax({image->bias(0), 255 * image->gain(0) + image->bias(0)});
    bounds.emplace(olds[i]->name, Dim::Bounds{low, high});
  }
  return bounds;
}

Tensors PortMapping::inputs_for(const Tensors& source_inputs) const {
  const Values olds = source_->inputs();
  const std::vector<Symbol> common = symbols();
  Tensors tensors;
  for (const Value* input : converted_->inputs()) {
    if (olds.empty()) {
      tensors.emplace_back(input->dtype(), fixed(input->shape()));
      continue;
    }
    const Value& old = *olds[inputs_[tensors.size()]];
    Tensor tensor = source_inputs[inputs_[tensors.size()]];
    at("input " + quote(old.name), [&] {
      for (int64_t axis = 0; old.type().has_rank() && axis < std::min(old.rank(), tensor.rank()); ++axis) {
        const Symbol* symbol = old.shape()[axis].symbol();
        if (symbol && !allows(*std::ranges::find(common, symbol->name, &Symbol::name), tensor.shape()[axis]))
          fail_usage("the data has {} for {}, which the converted model does not allow", tensor.shape()[axis],
                     quote(symbol->name));
      }
      if (const auto promised = source_->input_ranges.find(old.name); promised != source_->input_ranges.end()) {
        const Statistics found = Constant(tensor).statistics();
        if (found.min < promised->second.min || found.max > promised->second.max)
          fail_usage("the data has values from {} to {}, outside its --range", found.min, found.max);
      }
      if (const Image* image = added_image(*source_, old, *converted_, *input)) tensor = pixels_of(tensor, *image);
      if (tensor.size() == 1 && tensor.rank() <= 1 && input->type().has_rank() && input->rank() <= 1)
        tensor = tensor.reshaped(Ints(input->rank(), 1));
      tensors.push_back(tensor.cast(input->dtype()));
      if (!is_float(input->dtype()) && !compare(tensors.back(), tensor, {}).fault.empty())
        fail_usage("the data has values that the converted model's {} cannot hold", input->dtype());
    });
  }
  return tensors;
}

void PortMapping::check_data(const Tensors& source_inputs) const {
  const Tensors tensors = inputs_for(source_inputs);
  for (std::size_t i = 0; const Value* input : converted_->inputs()) {
    if (converted_->ports.image(input->name)) at("input " + quote(input->name), [&] { check_pixels(tensors[i]); });
    ++i;
  }
}

NamedTensor PortMapping::input_showing(const Tensor& picture) const {
  const Values inputs = converted_->inputs();
  if (converted_->ports.images.empty())
    fail_usage("a picture needs an input that takes pixels; convert to Core ML with --image, or give an .npz");
  if (inputs.size() > converted_->ports.states.size() + 1)
    fail_usage("a picture fills one input, and the model has {}; give all in an .npz", inputs.size());
  const auto& [name, image] = *converted_->ports.images.begin();
  const auto input = std::ranges::find(inputs, name, &Value::name);
  const Value& old = *source_->inputs()[inputs_[input - inputs.begin()]];
  const Image raw{.colours = image.colours};
  return {old.name,
          normalised_picture(picture, source_->ports.image(old.name) ? raw : image, (*input)->shape(), old.type())};
}

Tensors PortMapping::outputs_like(const Tensors& results, const Tensors& expected) const {
  Tensors outputs = picked<Tensor>(results, outputs_);
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const auto is_single = [](const Tensor& tensor) { return tensor.size() == 1 && tensor.rank() <= 1; };
    if (is_single(outputs[i]) && is_single(expected[i])) outputs[i] = outputs[i].reshaped(expected[i].shape());
  }
  return outputs;
}

}  // namespace graphmill
