#include <future>

#include "api/builtins.h"
#include "convert/convert.h"
#include "support/fingerprint.h"
#include "unit/testing.h"

namespace graphmill {
namespace {

TEST_CASE("conversions that run at once in one process write what they write alone") {
  const Registry registry = builtin_registry();
  const Scratch scratch;
  const std::vector<Request> requests{
      {.to = "program", .flags = {{"verify", true}}},
      {.to = "program", .flags = {{"compress", "int8"}, {"target", "iOS18"}}},
      {.to = "onnx", .pipeline = "examples/pipelines/group_norm.json"},
      {.to = "onnx", .flags = {{"precision", "float16"}, {"verify", true}}},
      {.to = "pytorch"},
      {.to = "json"},
  };
  const auto convert_all = [&](std::launch policy, const Path& folder) {
    std::vector<std::future<Report>> reports;
    for (Request request : requests) {
      request.source.model = "examples/digits.onnx";
      request.output = scratch / folder / std::to_string(reports.size());
      reports.push_back(std::async(policy, [&registry, request] { return convert(registry, request); }));
    }
    for (std::future<Report>& report : reports) report.get();
    return map(files_under(scratch / folder), hash_of_file);
  };
  const Texts alone = convert_all(std::launch::deferred, "alone");
  REQUIRE(alone.size() > requests.size());
  CHECK(convert_all(std::launch::async, "together") == alone);
}

}  // namespace
}  // namespace graphmill
