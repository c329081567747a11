#pragma once

#include <string>

#include "convert/report.h"
#include "convert/request.h"
#include "support/stopwatch.h"

namespace graphmill {

class ConversionCheck;
class Destination;

/// One conversion. Making it checks the whole request, before any work starts.
class Conversion {
 public:
  Conversion(const Registry& registry, Request request, Log log);
  Conversion(const Conversion&) = delete;
  Conversion& operator=(const Conversion&) = delete;

  /// The resolved stages, as a pipeline file.
  std::string pipeline_file() const;

  const Path& output() const { return request_.output; }

  /// Loads the model, and converts it.
  Report run();
  /// Converts a model, or a lone Program, that was made some other way.
  Report run(Model model);
  /// What has been done so far: after an error, too.
  const Report& report() const { return report_; }

  /// Is told of each step of a run, and of long work within a step, and then of `done >= total`.
  std::function<void(std::size_t done, std::size_t total, std::string_view activity)> on_progress;

 private:
  /// Runs `work`, and writes the report even if that fails.
  Report deliver(const std::function<void()>& work);
  void load_and_convert();
  void convert(Model model);
  /// Takes the flags of a Retry, and returns whether any was new.
  bool adopt(const Attributes& flags);
  void ask_for_legality();
  /// Settles all that depends on the model: defaults, legality, and which functions are kept.
  void prepare(Model& model);
  /// Runs `work` on each function, and places its errors.
  void for_each_function(Model& model, const std::function<void(Program&)>& work) const;
  void run_stages(Model& model, const PassPipeline::Observer& observe) const;
  void write_files(const Model& model, const Path& path, const Context& context) const;
  Written write_described(const Model& model, const Path& path) const;
  void write_chunks(const Model& model, const Path& first);
  std::uint64_t written_size(const Program& function) const;
  /// Stages the output, checks it, and only then moves it into place.
  void write(const Model& model, ConversionCheck& check);
  void record(const PassRecord& pass, const Program& result);
  /// Of the steps: loading, each pass on each function, and writing.
  void show_progress(std::size_t done, std::string_view activity) const;
  /// Dumps and checks a model or one of its functions, if that is asked for.
  void examine(ModelView model, const std::string& step) const;

  const Registry* registry_;
  Request request_;
  Report report_;
  Log log_;  // also fills the report
  const Backend* backend_;
  Settings flags_;
  Context context_;
  Legality legality_;
  const Frontend* frontend_ = nullptr;
  Recipe recipe_;
  Plan plan_;
  std::size_t function_count_ = 1;
  // Of the run that is under way:
  Destination* destination_ = nullptr;
  std::unique_ptr<Calibration> calibration_;
  Stopwatch stopwatch_;
};

inline Report convert(const Registry& registry, Request request, Log log = {}) {
  return Conversion(registry, std::move(request), std::move(log)).run();
}

}  // namespace graphmill
