#include <spawn.h>
#include <sys/wait.h>

#include <array>
#include <cerrno>

#include "backends/dot/dot.h"

extern "C" char** environ;  // NOLINT(readability-redundant-declaration): macOS does not declare it

namespace graphmill {
namespace {

void write(const Program& program, const Path& output, const Context& context) {
  const Path graph = Path(output) += ".dot";
  write_file(graph, draw(program, context.ops));
  std::array<std::string, 4> words{"dot", "-Tsvg", "-o" + output.string(), graph.string()};
  const std::array<char*, 5> arguments{words[0].data(), words[1].data(), words[2].data(), words[3].data(), nullptr};
  pid_t child = 0;
  require(::posix_spawnp(&child, "dot", nullptr, nullptr, arguments.data(), environ) == 0,
          "svg needs Graphviz's dot, which is not on the PATH; install graphviz, or use --to dot");
  int status = 0;
  while (::waitpid(child, &status, 0) < 0 && errno == EINTR) {
  }
  require(status == 0 && exists(output),
          "Graphviz's dot could not lay the graph out; use --to dot, or cut the model with --output");
  remove(graph);
}

}  // namespace

Backend svg_backend() {
  return {.name = "svg",
          .description = "A picture of the graph, laid out by Graphviz",
          .extension = ".svg",
          .write = write};
}

}  // namespace graphmill
