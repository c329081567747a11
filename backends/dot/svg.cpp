#include "backends/dot/dot.h"
#include "support/platform/processes.h"

namespace graphmill {
namespace {

void write(const Program& program, const Path& output, const Context& context) {
  const Path graph = Path(output) += ".dot";
  const Drawing drawing = draw(program, context);
  constexpr int64_t most_parts = 4000;
  require(drawing.parts <= most_parts,
          "the picture has {} boxes and arrows, and Graphviz is too slow for more than {}; use --to dot, or cut the "
          "model with --output",
          drawing.parts, most_parts);
  write_file(graph, drawing.text);
  const platform::ProcessResult dot = platform::run_process({"dot", "-Tsvg", "-o" + output.string(), graph.string()});
  require(!dot.is_program_missing(),
          "svg needs Graphviz's dot, which is not on the PATH; install graphviz, or use --to dot");
  if (!dot.output.empty()) context.log.warn("dot: {}", printable(trim(dot.output)));
  require(dot.status == 0 && exists(output),
          "Graphviz's dot could not lay the graph out; use --to dot, or cut the model with --output");
  remove(graph);
}

}  // namespace

Backend svg_backend() {
  return {.name = "svg",
          .description = "A picture of the graph, laid out by Graphviz",
          .extension = ".svg",
          .flags = picture_flags(),
          .write = write};
}

}  // namespace graphmill
