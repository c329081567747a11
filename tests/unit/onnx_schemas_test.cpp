#include "formats/onnx/schemas.h"

#include <onnx/defs/schema.h>

#include "formats/onnx/model.h"
#include "unit/testing.h"

namespace graphmill {
namespace {

TEST_CASE("each op has the version that ONNX's registry gives it, in every opset") {
  OnnxSchemas schemas;
  for (const onnx::OpSchema& latest : onnx::OpSchemaRegistry::get_all_schemas()) {
    for (int opset = 1; opset <= newest_onnx_opset && latest.domain().empty(); ++opset) {
      CAPTURE(latest.Name(), opset);
      const onnx::OpSchema* wanted = onnx::OpSchemaRegistry::Schema(latest.Name(), opset, "");
      const onnx::OpSchema* found = schemas.find(latest.Name(), opset);
      REQUIRE((found ? found->since_version() : 0) == (wanted ? wanted->since_version() : 0));
      if (found) REQUIRE(found->outputs()[0].GetTypes() == wanted->outputs()[0].GetTypes());
    }
  }
  CHECK(!onnx_op_version("Rel", newest_onnx_opset));
}

}  // namespace
}  // namespace graphmill
