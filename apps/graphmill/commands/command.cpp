#include "apps/graphmill/commands/command.h"

#include "support/staged_output.h"

namespace graphmill {

void Command::Argument::receive(const std::string& word) const {
  const auto store = [&]<class Target>(const Target& place) {
    if constexpr (std::is_same_v<Target, bool*>) {
      *place = word != "false";
    } else if constexpr (std::is_same_v<Target, Texts*>) {
      place->push_back(word);
    } else if constexpr (std::is_pointer_v<Target>) {
      *place = word;
    } else {
      place(word);
    }
  };
  std::visit(store, target);
}

Command::Arguments source_arguments(Source& source) {
  return {
      {"model", "MODEL", "The model to read", &source.model, true},
      {"--from", "NAME", "Its format; by default what the file is", &source.from},
      {"--dim", "NAME=SIZES", "Fix a named dimension (batch=1), or give it a range (1..512) or a list (64,128)",
       &source.dims},
      {"--input", "NAME=SHAPE", "The same for each axis of an input: image=1,3,224..512,224|256", &source.inputs},
      {"--output", "NAME", "Cut the model at this value, and make it an output", &source.outputs},
  };
}

void write_report(const Path& path, const Json& report) {
  StagedOutput file(path);
  write_file(file.path(), report.dump());
  file.commit();
}

}  // namespace graphmill
