#include "verify/port_mapping.h"

#include <set>

#include "eval/compare.h"
#include "eval/sizes.h"
#include "formats/json/ports.h"
#include "support/text.h"
#include "support/unique_names.h"
#include "tensor/strided.h"

namespace graphmill {
namespace {

template <class Ports, class Name>
Texts keys_of(const Ports& ports, const Name& name) {
  return map(ports, [&](const auto& port) { return to_identifier(std::invoke(name, port), "var_"); });
}

/// The place of each of `wanted` among `offered`.
Ints paired(const Texts& wanted, const Texts& offered, Pairing pairing) {
  const Ints places =
      map(wanted, [&](const std::string& key) -> int64_t { return std::ranges::find(offered, key) - offered.begin(); });
  const std::set<int64_t> distinct(places.begin(), places.end());
  const bool names_fit = distinct.size() == places.size() && !distinct.contains(std::ssize(offered));
  return pairing == Pairing::ByNameIfPossible && names_fit ? places : iota(0, std::ssize(wanted));
}

/// The image for which the converted program, and not yet the source, takes pixels.
std::optional<Image> added_image(const Program& source, const Value& old, const Program& converted, const Value& now) {
  return image_at(source, old.name) ? std::nullopt : image_at(converted, now.name);
}

Tensor pixels_of(const Tensor& normalised, const Image& image) {
  require(normalised.rank() == 3 || normalised.rank() == 4, "an image cannot have the shape {}", normalised.shape());
  Tensor pixels = normalised.reshaped(joined({1}, sublist(normalised.shape(), -3))).cast(DType::Float64).copy();
  if (image.channels_last) pixels = transposed(pixels, {0, 3, 1, 2});
  const int64_t plane = pixels.shape()[2] * pixels.shape()[3];
  for (int64_t i = 0; double& pixel : pixels.data<double>()) {
    const int64_t channel = i++ / plane;
    pixel = (pixel - image.bias(channel)) / image.gain(channel);
  }
  return pixels;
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
      inputs_(paired(keys_of(converted.inputs(), &Value::name), keys_of(source.inputs(), &Value::name), pairing)),
      outputs_(paired(keys_of(source.outputs(), &Program::Output::name),
                      keys_of(converted.outputs(), &Program::Output::name), pairing)) {
  // Core ML gives a model without inputs one that it does not use.
  require(inputs_.size() <= source.inputs().size() || source.inputs().empty(), "it has {}, and the source {}",
          counted(inputs_.size(), "input"), source.inputs().size());
  require(outputs_.size() <= converted.outputs().size(), "it has {}, and the source {}",
          counted(converted.outputs().size(), "output"), outputs_.size());
  if (source.inputs().empty()) inputs_.clear();
}

std::vector<Symbol> PortMapping::symbols() const {
  std::vector<Symbol> symbols = source_->symbols();
  const Values olds = picked(source_->inputs(), inputs_);
  const Values inputs = converted_->inputs();
  for (std::size_t i = 0; i < olds.size(); ++i) {
    if (!olds[i]->type().has_rank() || !inputs[i]->type().has_rank()) continue;
    Shape allowed = inputs[i]->shape();
    if (const auto image = added_image(*source_, *olds[i], *converted_, *inputs[i]); image && allowed.size() == 4)
      allowed = sublist(image->channels_last ? picked(allowed, {0, 2, 3, 1}) : allowed, -olds[i]->rank());
    for (int64_t axis = 0; std::ssize(allowed) == olds[i]->rank() && axis < olds[i]->rank(); ++axis) {
      const Symbol* symbol = olds[i]->shape()[axis].symbol();
      if (symbol) narrow(*std::ranges::find(symbols, symbol->name, &Symbol::name), allowed[axis]);
    }
  }
  return symbols;
}

std::map<std::string, Dim::Bounds> PortMapping::image_bounds() const {
  std::map<std::string, Dim::Bounds> bounds;
  const Values olds = picked(source_->inputs(), inputs_);
  const Values inputs = converted_->inputs();
  for (std::size_t i = 0; i < olds.size(); ++i) {
    const std::optional<Image> image =
        image_at(*source_, olds[i]->name) ? Image() : image_at(*converted_, inputs[i]->name);
    if (!image) continue;
    const auto [low, high] = std::minmax({image->bias(0), 255 * image->gain(0) + image->bias(0)});
    bounds[olds[i]->name] = {low, high};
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
      if (const auto image = added_image(*source_, old, *converted_, *input)) tensor = pixels_of(tensor, *image);
      if (tensor.size() == 1 && tensor.rank() <= 1 && input->type().has_rank() && input->rank() <= 1)
        tensor = tensor.reshaped(Ints(input->rank(), 1));
      tensors.push_back(tensor.cast(input->dtype()));
      if (!is_float(input->dtype()) && !compare(tensors.back(), tensor, {}).fault.empty())
        fail_usage("the data has values that the converted model's {} cannot hold", input->dtype());
    });
  }
  return tensors;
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
