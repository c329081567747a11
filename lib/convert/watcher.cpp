#include "convert/watcher.h"

#include <re2/re2.h>

#include "formats/tensorboard/event_file.h"
#include "ops/debug.h"
#include "support/text.h"

namespace graphmill {
namespace {

std::string describe(const std::string& name, const Tensor& tensor) {
  std::vector<double> numbers = tensor.values<double>();
  const std::size_t nans = std::erase_if(numbers, [](double value) { return std::isnan(value); });
  std::string text = fmt::format("{}: {}{}", printable(name), tensor.dtype(), tensor.shape());
  if (!numbers.empty()) {
    const auto [low, high] = std::ranges::minmax(numbers);
    text += fmt::format(" min {:.6g} max {:.6g} mean {:.6g}", low, high,
                        std::reduce(numbers.begin(), numbers.end()) / numbers.size());
  }
  return text + fmt::format(" NaN {}", nans);
}

using AddSummary = void (EventFile::*)(const std::string&, const Tensor&);

AddSummary writer_of(const Op& op) {
  if (op.is(ops::scalar_summary)) return &EventFile::add_scalar;
  if (op.is(ops::image_summary)) return &EventFile::add_images;
  if (op.is(ops::tensor_summary)) return &EventFile::add_tensor;
  return op.is(ops::histogram_summary) ? &EventFile::add_histogram : nullptr;
}

}  // namespace

Tensors run_watched(const Program& program, const Tensors& inputs, const Watch& watch, const Log& log) {
  const RE2 traced(watch.trace, RE2::Quiet);
  if (!traced.ok()) fail_usage("--trace: not a regular expression: {}", printable(traced.error()));
  std::optional<EventFile> events;
  if (!watch.logdir.empty()) events.emplace(watch.logdir);
  bool has_traced = false;
  bool has_dropped = false;

  RunOptions options;
  options.on_effect = [&](const Op& op, const Data& operands) {
    const auto tensor = [](const Datum& datum) { return std::get<Constant>(datum).load(); };
    if (op.is(ops::print)) watch.show(ops::debug_message(op, map(operands, tensor)));
    if (writer_of(op) && events) std::invoke(writer_of(op), *events, op.text("name"), tensor(operands[0]));
    has_dropped |= writer_of(op) && !events;
  };
  if (!watch.trace.empty()) {
    options.observe = [&](const Value& value, const Tensor& tensor) {
      if (value.name.empty() || !RE2::FullMatch(value.name, traced)) return;
      watch.show(describe(value.name, tensor));
      has_traced = true;
    };
  }
  Tensors outputs = run(program, inputs, options);
  if (events) events->close();
  if (has_dropped) log.warn("the model has summaries; give --logdir to keep them");
  if (!watch.trace.empty() && !has_traced)
    log.warn("--trace matches the whole name of no value; try .*{}.*", printable(watch.trace));
  return outputs;
}

}  // namespace graphmill
