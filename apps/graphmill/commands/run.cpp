#include "apps/graphmill/commands/command.h"
#include "convert/ledger.h"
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

Ledger ledger_for(const Options& options) {
  Ledger ledger;
  if (!options.inputs.empty()) {
    for (const Path& file : data_files(options.inputs, {"input"})) ledger.will_read(file);
  }
  // A folder that exists only gains files.
  if (!options.output.empty())
    ledger.will_write(is_directory(options.output) ? options.output / "output_0.pb" : options.output, "-o");
  if (!options.watch.logdir.empty()) ledger.will_write(options.watch.logdir / "events", "--logdir");
  return ledger;
}

ExitStatus run_model(const Registry& registry, const Options& options, const Log& log) {
  Ledger ledger = ledger_for(options);
  const DataSet data = options.inputs.empty() ? DataSet() : read_data_set(options.inputs);
  Source source = options.source;
  source.fed_inputs = map(data.inputs, std::mem_fn(&NamedTensor::name));
  const Program program = load(registry, source, log, std::bind_front(&Ledger::will_read, &ledger));
  const Tensors inputs = match_inputs(program, data.inputs);
  const Tensors results =
      in_model(options.source.model, [&] { return run_watched(program, inputs, options.watch, log); });
  ledger.check_inputs_unchanged();

  std::vector<NamedTensor> outputs;
  for (const Program::Output& output : program.outputs()) outputs.push_back({output.name, results[outputs.size()]});
  std::erase_if(outputs, [&](const NamedTensor& output) {
    const State* state = program.ports.state_written_by(output.name);
    return state && !gives_state(program, data.inputs, *state);
  });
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
          source_arguments(registry, options->source),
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
