#include "frontends/keras/weights.h"

#include <cctype>

#include "support/text.h"

namespace graphmill::from_keras {
namespace {

bool is_attention(const Layer& layer) {
  return layer.is("MultiHeadAttention") || layer.is("GroupedQueryAttention") || layer.is("GroupQueryAttention");
}

bool has_own_cell(const Layer& layer) {
  return layer.is("SimpleRNN") || layer.is("GRU") || layer.is("LSTM") || layer.type.starts_with("ConvLSTM");
}

/// As Keras does it: `PReLU` is `p_re_lu`, and `Conv2DTranspose` is `conv2d_transpose`.
std::string snake_case(std::string_view name) {
  const auto is = [&](int (*test)(int), std::size_t i) {
    return i < name.size() && test(static_cast<unsigned char>(name[i]));
  };
  std::string result;
  for (std::size_t i = 0; i < name.size(); ++i) {
    if (i > 0 && is(std::isupper, i) && (is(std::islower, i - 1) || is(std::islower, i + 1))) result += '_';
    result += name[i];
  }
  return lower_case(result);
}

class ByClass {
 public:
  explicit ByClass(hdf5::File& file) : file_(&file) {}

  void bind(Layer& layer, const std::string& path) {
    add_variables(layer, path);
    if (has_own_cell(layer)) add_variables(layer, path + "/cell");
    for (const char* role : {"query", "key", "gate", "value", "output"}) {
      if (!is_attention(layer)) break;
      for (const char* prefix : {"", "_"}) add_variables(layer, fmt::format("{}/{}{}_dense", path, prefix, role));
    }
    if (layer.is("Bidirectional")) {
      bind(layer.parts[0], path + "/forward_layer");
      bind(layer.parts[1], path + "/backward_layer");
    } else if (layer.is("StackedRNNCells")) {
      bind_list(layer.parts, path + "/cells");
    } else if (layer.is_functional() || layer.is_sequential()) {
      bind_list(layer.parts, list_of_layers(layer, path));
    } else if (!layer.parts.empty()) {
      bind(layer.parts[0], path + (layer.is("RNN") ? "/cell" : "/layer"));
    }
    saved_.try_emplace({layer.class_name, layer.name}, &layer);
  }

 private:
  /// On Windows, Keras 2 wrote a whole path as one name with backslashes.
  std::optional<hdf5::Object> variables_at(std::string path) {
    if (const auto group = file_->find(file_->root(), path + "/vars")) return group;
    std::ranges::replace(path, '/', '\\');
    return path.empty() ? std::nullopt : file_->find(file_->root(), path.substr(1) + "/vars");
  }

  void add_variables(Layer& layer, const std::string& path) {
    const auto group = variables_at(path);
    for (int64_t i = 0; group; ++i) {
      const auto variable = file_->find(*group, std::to_string(i));
      if (!variable) break;
      layer.weights.push_back(
          at([&] { return fmt::format("{}/vars/{}", printable(path), i); }, [&] { return file_->dataset(*variable); }));
    }
  }

  std::string list_of_layers(const Layer& model, const std::string& path) {
    const std::string old_name = path + "/_layer_checkpoint_dependencies";
    const auto is_there = [&](const Layer& part) { return variables_at(old_name + "/" + snake_case(part.class_name)); };
    return std::ranges::any_of(model.parts, [&](const Layer& part) { return is_there(part).has_value(); })
               ? old_name
               : path + "/layers";
  }

  /// A layer that two models share is saved with the first. Keras 3 leaves its number out in the second, and Keras 2
  /// gives the number to the next layer of its class.
  void bind_list(std::vector<Layer>& layers, const std::string& path) {
    std::map<std::string, std::vector<Layer*>> by_class;
    for (Layer& layer : layers) {
      if (layer.kind != Layer::Kind::Operation) by_class[snake_case(layer.class_name)].push_back(&layer);
    }
    std::map<const Layer*, std::string> paths;
    for (const auto& [name, of_class] : by_class) {
      Texts numbered;
      for (const int64_t i : iota(0, std::ssize(of_class))) {
        const std::string candidate = fmt::format("{}/{}{}", path, name, i == 0 ? "" : fmt::format("_{}", i));
        if (variables_at(candidate)) numbered.push_back(candidate);
      }
      std::vector<Layer*> own = of_class;
      if (numbered.size() < own.size()) std::erase_if(own, [&](const Layer* layer) { return first_of(*layer); });
      if (numbered.empty() || name == "input_layer") continue;
      require(numbered.size() == own.size(), "the file has weights for {} of the {} layers of the class {} in {}",
              numbered.size(), own.size(), quote(of_class[0]->class_name), quote(path));
      for (std::size_t i = 0; i < own.size(); ++i) paths[own[i]] = numbered[i];
    }
    for (Layer& layer : layers) {
      if (paths.contains(&layer)) {
        bind(layer, paths[&layer]);
      } else if (const Layer* first = first_of(layer)) {
        share(*first, layer);
      }
    }
  }

  const Layer* first_of(const Layer& layer) const {
    const auto found = saved_.find({layer.class_name, layer.name});
    return found == saved_.end() ? nullptr : found->second;
  }

  static void share(const Layer& from, Layer& to) {
    to.weights = from.weights;
    for (std::size_t i = 0; i < std::min(from.parts.size(), to.parts.size()); ++i) share(from.parts[i], to.parts[i]);
  }

  hdf5::File* file_;
  std::map<std::pair<std::string, std::string>, const Layer*> saved_;
};

/// How many of a layer's own weights can be trained.
int64_t parameter_count(const Layer& layer) {
  const auto count = [&](std::string_view key) -> int64_t { return layer[key].flag(true); };
  const std::string& type = layer.type;
  if (layer.kind != Layer::Kind::Builtin) return 0;
  if (has_own_cell(layer) || type.ends_with("Cell") || type.starts_with("Separable")) return 2 + count("use_bias");
  if (type == "Dense" || type.starts_with("Conv") || type.starts_with("DepthwiseConv")) return 1 + count("use_bias");
  if (type == "STFTSpectrogram") return layer["mode"].text("") == "real" || layer["mode"].text("") == "imag" ? 1 : 2;
  if (type == "EinsumDense") return layer["bias_axes"] ? 2 : 1;
  if (type == "Embedding" || type == "PReLU" || type == "RMSNormalization") return 1;
  if (is_attention(layer)) return (4 + layer["use_gate"].flag()) * (1 + count("use_bias"));
  if (type == "Attention") return layer["use_scale"].flag() + (layer["score_mode"].text("dot") == "concat");
  if (type == "AdditiveAttention") return count("use_scale");
  if (layer["rms_scaling"].flag()) return 1;
  const bool is_norm = type.starts_with("BatchNormalization") || type == "SyncBatchNormalization" ||
                       type == "LayerNormalization" || type == "GroupNormalization";
  return is_norm ? count("scale") + count("center") : 0;
}

/// And how many follow those that cannot.
int64_t statistic_count(const Layer& layer) {
  if (layer.type.find("BatchNormalization") != std::string::npos) return layer["renorm"].flag() ? 5 : 2;
  if (layer.is("Normalization")) return layer["mean"] ? 0 : 3;
  return layer.is("SpectralNormalization") ? 1 : 0;
}

/// The places of the weights of a layer and of all in it. A file lists those that are trained first.
struct Slots {
  struct Slot {
    Layer* layer;
    bool is_statistic;
  };

  Slots(Layer& layer, const Version& version, bool is_in_frozen_model) {
    const bool is_trained = layer["trainable"].flag(true);
    const bool is_frozen = is_in_frozen_model || (!is_trained && version.is_at_least(3));
    (is_trained && !is_frozen ? trained : others).assign(parameter_count(layer), {&layer, false});
    others.insert(others.end(), statistic_count(layer), {&layer, true});
    for (Layer& part : layer.parts) {
      const Slots inner(part, version, is_frozen);
      trained.insert(trained.end(), inner.trained.begin(), inner.trained.end());
      others.insert(others.end(), inner.others.begin(), inner.others.end());
    }
    if (!is_trained) others = joined(std::exchange(trained, {}), others);
  }

  std::vector<Slot> trained;
  std::vector<Slot> others;
};

/// A long list is split into attributes with numbers.
Texts long_list(hdf5::File& file, hdf5::Object group, const std::string& name) {
  if (const auto whole = file.strings(group, name)) return *whole;
  Texts all;
  for (int64_t i = 0; const auto part = file.strings(group, name + std::to_string(i)); ++i) all = joined(all, *part);
  return all;
}

void add_layers_without_slots(Layer& layer, std::map<std::string, Layer*, std::less<>>& layers) {
  if (layer.parts.empty() && parameter_count(layer) + statistic_count(layer) == 0) layers[layer.name] = &layer;
  for (Layer& part : layer.parts) add_layers_without_slots(part, layers);
}

/// Shares out a flat list. The number of a custom layer's weights is unknown, so those go by their names.
void distribute(Layer& whole, const Texts& names, const std::vector<Constant>& weights, const Version& version) {
  const Slots parted(whole, version, false);
  const std::vector<Slots::Slot> slots = joined(parted.trained, parted.others);
  std::map<std::string, Layer*, std::less<>> unknown;
  if (slots.size() != weights.size()) add_layers_without_slots(whole, unknown);
  const std::string_view problem = "its weights do not match its layers; save the model as a .keras file";
  std::size_t next = 0;
  for (std::size_t i = 0; i < weights.size(); ++i) {
    const std::vector<std::string_view> path = split_text(names[i], '/');
    const auto owner = std::ranges::find_if(path, [&](std::string_view name) { return unknown.contains(name); });
    if (owner != path.end()) {
      unknown.find(*owner)->second->weights.push_back(weights[i]);
      continue;
    }
    require(next < slots.size() && (slots[next].is_statistic || !path.back().starts_with("moving_")), "{}", problem);
    slots[next++].layer->weights.push_back(weights[i]);
  }
  require(next == slots.size(), "{}", problem);
}

}  // namespace

void bind_weights_by_class(Layer& model, hdf5::File& file) { ByClass(file).bind(model, ""); }

void bind_weights_by_name(Layer& model, hdf5::File& file, const Version& version) {
  const auto all = file.find(file.root(), "model_weights");
  require(all.has_value(), "it holds a model without its weights; save the model with model.save()");
  for (Layer& layer : model.parts) {
    const auto group = file.find(*all, layer.name);
    if (!group) continue;
    at([&] { return "the layer " + quote(layer.name); },
       [&] {
         const Texts names = long_list(file, *group, "weight_names");
         const std::vector<Constant> weights = map(names, [&](const std::string& name) {
           const auto dataset = file.find(*group, name);
           require(dataset.has_value(), "the weight {} is missing from the file", quote(name));
           return at([&] { return "the weight " + quote(name); }, [&] { return file.dataset(*dataset); });
         });
         if (layer.parts.empty()) {
           layer.weights = weights;
         } else {
           distribute(layer, names, weights, version);
         }
       });
  }
}

}  // namespace graphmill::from_keras
