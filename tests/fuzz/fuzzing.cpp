#include "fuzz/fuzzing.h"

#include <stdexcept>

#include "api/builtins.h"
#include "ir/verifier.h"
#include "support/staged_output.h"

namespace graphmill {
namespace {

const Path& scratch() {
  static const StagedOutput stage(std::filesystem::temp_directory_path() / "never-committed");
  return stage.folder();
}

}  // namespace

const Registry& registry() {
  static const Registry builtins = builtin_registry();
  return builtins;
}

Path write_files(std::string_view input, const Texts& names) {
  for (const std::string& name : names) {
    const std::string_view content = input.substr(0, input.find(file_separator));
    input.remove_prefix(std::min(input.size(), content.size() + file_separator.size()));
    create_directories((scratch() / name).parent_path());
    write_file(scratch() / name, content);
  }
  return scratch();
}

void load_and_convert(const Path& model, const std::string& from, std::string_view input) {
  Model loaded = load_model(registry(), {model, from}, {});
  try {
    std::ranges::for_each(loaded.functions, check_program);
  } catch (const Error& error) {
    throw std::logic_error(fmt::format("it loads, but is not sound: {}", error.what()));
  }
  static const Texts backends{"program", "neuralnetwork", "onnx", "pytorch", "paddle", "json", "mil", "dot"};
  const std::size_t choice = std::hash<std::string_view>()(input) % (4 * backends.size());
  if (choice < backends.size()) convert_with_checks(std::move(loaded), {.to = backends[choice]});
}

void convert_with_checks(Model model, Request request) {
  constexpr std::uint64_t most_weight_bytes = 1 << 20;  // a sparse tensor of any size takes a few bytes to ask for
  if (weight_bytes(model) > most_weight_bytes) return;
  request.output = scratch() / "converted" / "output";
  request.check_passes = true;
  remove_all(request.output.parent_path());
  Conversion(registry(), std::move(request), {}).run(std::move(model));
}

}  // namespace graphmill

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  try {
    graphmill::fuzz({data, size});
  } catch (const graphmill::Error&) {  // NOLINT(bugprone-empty-catch): a refusal is a right answer
  }
  return 0;
}
