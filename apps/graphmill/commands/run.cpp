#include "apps/graphmill/commands/command.h"
#include "convert/watcher.h"
#include "formats/tensors/data_set.h"
#include "formats/tensors/inputs.h"

namespace graphmill {
namespace {

struct Options {
  Source source;
  Path inputs;
  Path output;
  Watch watch{.show = [](const std::string& line) { fmt::print("{}\n", line); }};
};

ExitStatus run_model(const Registry& registry, const Options& options, const Log& log) {
  const Program program = load(registry, options.source, log);
  const Tensors inputs =
      match_inputs(program, options.inputs.empty() ? std::vector<NamedTensor>() : read_data_set(options.inputs).inputs);
  const Tensors results =
      in_model(options.source.model, [&] { return run_watched(program, inputs, options.watch, log); });

  std::vector<NamedTensor> outputs;
  for (const Program::Output& output : program.outputs()) outputs.push_back({output.name, results[outputs.size()]});
  if (!options.output.empty()) write_outputs(options.output, outputs);
  for (const auto& [name, tensor] : outputs) {
    constexpr int64_t most_shown = 10;
    const Tensor head = Constant(tensor).read(0, std::min(tensor.size(), most_shown));
    fmt::print("{}: {}{} {}{}\n", printable(name), tensor.dtype(), tensor.shape(), format_elements(head),
               tensor.size() > most_shown ? " ..." : "");
  }
  return ExitStatus::Done;
}

}  // namespace

Command run_command(const Registry& registry) {
  const auto options = std::make_shared<Options>();
  return {
      "run",
      "Run a model in the interpreter",
      joined(
          source_arguments(options->source),
          {{"--inputs", "DATA", "An .npz, or a folder of input_N.pb", &options->inputs},
           {"-o", "DATA", "Where to write the outputs: an .npz, or a folder for output_N.pb", &options->output},
           {"--logdir", "DIR", "Write the summary ops here, for TensorBoard", &options->watch.logdir},
           {"--trace", "PATTERN", "Print the shape, range, mean and NaN count of each value whose whole name matches",
            &options->watch.trace}}),
      {"run model.onnx --inputs sample.npz -o outputs.npz",
       "run model.onnx --inputs sample.npz --trace '.*attention.*'"},
      [&registry, options](const Console& console) { return run_model(registry, *options, console.log()); },
  };
}

}  // namespace graphmill
