#include "convert/frontend.h"

#include "frontends/keras/model.h"
#include "frontends/keras/weights.h"
#include "import/foreign_files.h"
#include "import/unnamed_axes.h"
#include "support/text.h"

namespace graphmill {
namespace from_keras {
namespace {

constexpr std::string_view zip_signature = "PK\3\4";
const std::string config_file = "config.json";
const std::string metadata_file = "metadata.json";
const std::string weights_file = "model.weights.h5";

struct SavedModel {
  Version version;
  Layer model;
};

JsonNode parse_json(std::string_view text, const std::string& source) {
  return JsonNode::parse(text, source, ExitStatus::BadModel);
}

SavedModel from_parts(std::string_view metadata, std::string_view config, hdf5::File weights) {
  SavedModel saved{{parse_json(metadata, metadata_file)["keras_version"].string(), ""},
                   Layer::parse(parse_json(config, config_file))};
  at(weights_file, [&] { bind_weights_by_class(saved.model, weights); });
  return saved;
}

SavedModel read_archive(const std::shared_ptr<const InputFile>& file) {
  const std::vector<ZipEntry> entries = read_zip(file);
  const auto entry = [&](const std::string& name) -> const ZipEntry& {
    const auto found = std::ranges::find(entries, name, &ZipEntry::name);
    require(found != entries.end(), "the archive lacks {}; save the model with model.save(\"model.keras\")", name);
    return *found;
  };
  const ZipEntry& weights = entry(weights_file);
  return from_parts(entry(metadata_file).content(), entry(config_file).content(),
                    at(weights_file, [&] { return hdf5::File(weights); }));
}

/// An unpacked archive, as the Hugging Face Hub holds it.
SavedModel read_folder(const Path& folder, const ImportContext& context) {
  const auto open = [&](const std::string& name) {
    context.note_side_file(folder / name);
    return InputFile::open(folder / name);
  };
  return from_parts(open(metadata_file)->text(), open(config_file)->text(), hdf5::File(open(weights_file)));
}

SavedModel read_h5(const std::shared_ptr<const InputFile>& input) {
  hdf5::File file(input);
  const auto attribute = [&](std::string_view name) {
    std::optional<Texts> texts = file.strings(file.root(), name);
    if (const auto weights = texts ? std::nullopt : file.find(file.root(), "model_weights"))
      texts = file.strings(*weights, name);
    return texts && !texts->empty() ? texts->front() : "";
  };
  const std::string config = attribute("model_config");
  require(!config.empty(),
          "this HDF5 file holds no model, at most its weights; build the model in Keras, call load_weights() and then "
          "save(\"model.keras\")");
  SavedModel saved{{attribute("keras_version"), attribute("backend")},
                   Layer::parse(parse_json(config, "model_config"))};
  bind_weights_by_name(saved.model, file, saved.version);
  return saved;
}

bool is_unpacked_archive(const Path& path) { return exists(path / config_file) && exists(path / weights_file); }

SavedModel read(const Path& path, const ImportContext& context) {
  if (is_unpacked_archive(path)) return read_folder(path, context);
  if (!is_directory(path)) {
    const auto file = InputFile::open(path);
    const std::string head = file->text(0, hdf5::signature.size());
    if (head == hdf5::signature) return read_h5(file);
    if (head.starts_with(zip_signature)) return read_archive(file);
  }
  refuse_foreign_file(path, "a Keras model");
  fail("this is neither a .keras archive nor an HDF5 file; copy or download it again");
}

Importers all_importers() {
  Importers table;
  for (const auto add : {add_activation_layers, add_attention_layers, add_audio_layers, add_dense_layers,
                         add_merging_layers, add_normalisation_layers, add_preprocessing_layers, add_recurrent_layers,
                         add_reshaping_layers, add_window_layers, add_arithmetic_ops, add_tensor_ops}) {
    add(table);
  }
  return table;
}

Program load(const Path& path, InputShapes& shapes, const ImportContext& context) {
  const SavedModel saved = read(path, context);
  const std::vector<Input> inputs = inputs_of(saved.model);
  Program program;
  Builder builder(program);
  Import import{builder, saved.version, context.log, all_importers()};
  const Texts names = map(inputs, [&](const Input& input) { return import.names.claim(input.name); });
  const Exprs values = add_inputs_with_unnamed_axes(builder, shapes, names, map(inputs, std::mem_fn(&Input::type)));
  const Node arguments{{Argument::list(map(values, [](const Expr& value) { return Argument(value); }))}};

  std::vector<Program::Output> outputs;
  UniqueNames output_names;
  for (const std::string& name : names) output_names.claim(name);
  for (const Argument& result : Call(import, saved.model, arguments, "").run()) {
    const std::string& name = result.key.empty() ? result.value->name : result.key;
    outputs.push_back({output_names.claim(name.empty() ? "output" : name), result.value.get()});
  }
  program.set_outputs(joined(outputs, import.next_states));
  return program;
}

bool recognises(const Path& model, std::string_view head) {
  if (head.starts_with(hdf5::signature) || model.extension() == ".keras" || is_unpacked_archive(model)) return true;
  constexpr std::size_t first_name = 30;  // where a zip archive has it
  return head.starts_with(zip_signature) && head.size() > first_name &&
         head.substr(first_name).starts_with(metadata_file);
}

}  // namespace
}  // namespace from_keras

Frontend keras_frontend() {
  return {.name = "keras",
          .description = "A model of Keras 2 or 3, as a .keras or .h5 file",
          .recognises = from_keras::recognises,
          .load = from_keras::load};
}

}  // namespace graphmill
