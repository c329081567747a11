#include "convert/side_by_side.h"

#include "support/parallel.h"

namespace graphmill {

void work_side_by_side(Model& model, const Context& context, const PassPipeline::Observer& observe,
                       const FunctionWork& work) {
  // What each function would have done to the conversion, had it been its turn.
  std::vector<std::vector<std::function<void()>>> deferred(model.functions.size());
  parallel_for(std::ssize(model.functions), [&](int64_t i) {
    Program& function = model.functions[i];
    const Log log([&](Log::Level level, const std::string& message) {
      deferred[i].emplace_back([&context, level, message] { context.log.write(level, message); });
    });
    const PassPipeline::Observer defer = [&](const PassRecord& record, const Program&) {
      deferred[i].emplace_back([&observe, &function, record] { observe(record, function); });
    };
    Context own = context.with_log(log);
    own.progress = {};
    try {
      work(function, i == 0 ? context : own, i == 0 ? observe : defer);
    } catch (...) {
      deferred[i].emplace_back([error = std::current_exception()] { std::rethrow_exception(error); });
    }
  });
  for (const auto& actions : deferred) {
    for (const auto& action : actions) action();
  }
}

}  // namespace graphmill
