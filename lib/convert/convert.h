#pragma once

#include <string>

#include "convert/report.h"
#include "convert/request.h"

namespace graphmill {

class ConversionCheck;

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
  /// Converts a program that was made some other way.
  Report run(Program program);
  /// What has been done so far: after an error, too.
  const Report& report() const { return report_; }

  /// Is told of each step of a run, and then of `done >= total`.
  std::function<void(std::size_t done, std::size_t total, std::string_view activity)> on_progress;

 private:
  void ask_for_legality();
  void take_model_defaults(const Program& program);
  /// Stages the output, checks it, and only then moves it into place.
  void write(const Program& program, ConversionCheck& check);
  /// Of the steps: loading, each pass, and writing.
  void show_progress(std::size_t done, std::string_view activity) const;
  void transform(Program& program, const PassPipeline& pipeline);
  /// Dumps and checks the program, if that is asked for.
  void examine(const Program& program, const std::string& step) const;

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
};

inline Report convert(const Registry& registry, Request request, Log log = {}) {
  return Conversion(registry, std::move(request), std::move(log)).run();
}

}  // namespace graphmill
