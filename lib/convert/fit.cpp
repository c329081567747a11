#include "convert/fit.h"

#include "formats/json/port_metadata.h"
#include "support/brief_log.h"
#include "support/text.h"

namespace graphmill {
namespace {

Objection objection_to_functions(const Backend& backend, const Context& context) {
  if (!backend.write_model) return {backend.name + " holds one function", "choose another with --function"};
  return backend.objection_to_functions ? backend.objection_to_functions(context) : Objection();
}

}  // namespace

void fit_functions(Model& model, const Backend& backend, const Context& context, bool are_requested) {
  const Objection objection = objection_to_functions(backend, context);
  if (objection.empty()) return;
  if (model.functions.size() > 1 && are_requested)
    fail_usage("--function: {}",
               backend.write_model ? std::string(objection) : objection.cause + "; convert for each by itself");
  if (model.functions.size() > 1) {
    context.log.warn("of the model's {} functions, only {} is written: {}", model.functions.size(),
                     quote(model.functions[0].name), std::string(objection));
  }
  model.functions.resize(1);
  model.functions[0].name = main_function;
}

void fit_ports(Model& model, const Backend& backend, const Log& log) {
  if (backend.write_model) return;
  Program& program = model.functions[0];
  const auto note = [](const State& state) {
    return fmt::format("the state {} becomes an input, and the output {}", quote(state.input), quote(state.output));
  };
  std::vector<State> kept;
  for (const Value* input : program.inputs()) {
    const State* state = program.ports.state_read_by(input->name);
    if (state && backend.keeps_states && input->type().is_fixed()) kept.push_back(*state);
  }
  std::erase_if(program.ports.states,
                [&](const State& state) { return std::ranges::count(kept, state.input, &State::input) > 0; });
  log_briefly(map(program.ports.states, note), log);
  program.metadata = metadata_with_ports(program);
  program.ports = {.states = kept};
}

}  // namespace graphmill
