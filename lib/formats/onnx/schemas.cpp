#include "formats/onnx/schemas.h"

#include <onnx/defs/operator_sets.h>

#include <algorithm>
#include <ranges>

namespace graphmill {
namespace {

struct Version {
  std::string_view op;
  std::int64_t since;
  onnx::OpSchema (*make)();
};

/// By op, and then by opset: see cmake/onnx_versions.cmake.
constexpr Version versions[] = {
#include "onnx_versions.inc"
};

/// The definitions that are too new for the library, of ops that have no importer.
constexpr Version later_versions[] = {
    {"CausalConvWithState", 29, nullptr},
    {"DequantizePacked", 29, nullptr},
    {"Expm1", 29, nullptr},
    {"GroupedMatMul", 29, nullptr},
    {"LinearAttention", 29, nullptr},
    {"Log1p", 29, nullptr},
    {"LogCumSumExp", 29, nullptr},
    {"Pack", 29, nullptr},
    {"Unpack", 29, nullptr},
};

const Version* version_of(std::string_view op, std::int64_t opset) {
  for (const Version& version : later_versions) {
    if (version.op == op && version.since <= opset) return &version;
  }
  for (const Version& version : std::ranges::equal_range(versions, op, {}, &Version::op) | std::views::reverse) {
    if (version.since <= opset) return &version;
  }
  return nullptr;
}

}  // namespace

std::optional<std::int64_t> onnx_op_version(std::string_view op, std::int64_t opset) {
  const Version* version = version_of(op, opset);
  return version ? std::optional(version->since) : std::nullopt;
}

const onnx::OpSchema* OnnxSchemas::find(std::string_view op, std::int64_t opset) {
  const Version* version = version_of(op, opset);
  if (!version || !version->make) return nullptr;
  if (!made_.contains(version)) {
    auto schema = std::make_shared<onnx::OpSchema>(version->make());
    schema->Finalize();
    made_[version] = std::move(schema);
  }
  return made_[version].get();
}

}  // namespace graphmill
