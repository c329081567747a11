#include "convert/output_edits.h"

#include "convert/detections.h"
#include "formats/json/attributes.h"
#include "ops/activation.h"
#include "ops/algebra.h"
#include "rewrite/interface.h"
#include "rewrite/provenance.h"
#include "rewrite/ranges.h"
#include "support/text.h"

namespace graphmill {
namespace {

std::string record_key(const Program& program, int64_t number) {
  return fmt::format("graphmill.edit.{}.{}", program.name, number);
}

void record(Program& program, const Json& edit) {
  int64_t number = 1;
  while (!program.metadata.emplace(record_key(program, number), edit.one_line()).second) ++number;
}

void replace_output(Program& program, int64_t position, const std::function<Expr(const Expr&)>& change) {
  std::vector<Program::Output> outputs = program.outputs();
  require(position >= 0 && position < std::ssize(outputs), "the model has no output {}", position);
  auto& [name, value] = outputs[position];
  if (!value->type().is_tensor() || !value->type().has_rank())
    fail_usage("the shape of {} is not known; give --input", quote(name));
  Builder builder(program);
  builder.set_origin({name, "output"});
  value->name.clear();  // the name passes to the new output
  value = change(builder.use(value)).get();
  program.set_outputs(outputs);
}

bool has_channels(const Dim& size) { return size == 1 || size == 3; }

Expr as_planes(Program& program, Expr x) {
  if (x.rank() == 4 && !settle_size(program, *x, 0, 1))
    fail_usage("Core ML gives one image at a time, not the batch of {}", x.type());
  if (x.rank() == 2 || x.rank() == 3) x = unsqueezed(x, iota(0, 4 - x.rank()));
  if (x.rank() == 4 && has_channels(x.dim(1))) return x;
  if (x.rank() != 4 || !has_channels(x.dim(3)))
    fail_usage("an image has 1 or 3 channels, a height and a width; this is {}", x.type());
  return transposed(x, {0, 3, 1, 2});
}

void repeat(Program& source, const JsonNode& edit) {
  const std::string& kind = edit["kind"].string();
  if (kind == "softmax") return add_softmax(source, edit["output"].integer());
  if (kind == "pixels") return make_pixels(source, edit["output"].integer(), edit["scale"].real(), edit["bias"].real());
  if (kind != "detections") edit.fail("this edit needs a newer graphmill");
  const Reals extent = map(edit["extent"].items(), std::mem_fn(&JsonNode::real));
  decode_detections(source, {edit["layout"].string(), edit["classes"].integer(), edit["columns"].integer(), extent},
                    {});
}

}  // namespace

void add_softmax(Program& program, int64_t output) {
  replace_output(program, output, [&](const Expr& scores) {
    Ints axes = iota(0, scores.rank());
    std::erase_if(axes, [&](int64_t axis) { return scores.dim(axis) == 1; });
    return ops::softmax({scores}, {{"axis", axes.empty() ? -1 : axes.back()}});
  });
  record(program, Json::object().set("kind", "softmax").set("output", output));
}

void make_pixels(Program& program, int64_t output, double scale, double bias) {
  replace_output(program, output, [&](const Expr& image) {
    const Expr x = cast_to(as_planes(program, image), DType::Float32);
    const auto number = [&](double value, double neutral) {
      return value == neutral ? Expr() : x.builder().scalar(value, x.dtype());
    };
    return ops::clip(affine(x, number(scale, 1), number(bias, 0)), 0, 255);
  });
  record(program, Json::object().set("kind", "pixels").set("output", output).set("scale", scale).set("bias", bias));
}

bool decode_detections(Program& program, const DetectorHead& head, const Log& log) {
  for (const auto& [name, value] : program.outputs()) {
    if (!value->type().is_tensor() || !value->type().has_rank())
      fail_usage("the shape of {} is not known; give --input", quote(name));
    if (value->rank() == 3) settle_size(program, *value, 0, 1);
  }
  Builder builder(program);
  builder.set_origin({"detector", "output"});
  const Detections found = detections_in(builder.use(program.body().outputs()), head, log);
  program.set_outputs({{"confidence", found.confidence.get()}, {"coordinates", found.coordinates.get()}});
  prune_ports(program);
  record(program, Json::object()
                      .set("kind", "detections")
                      .set("layout", head.layout)
                      .set("classes", head.classes)
                      .set("columns", head.columns)
                      .set("extent", head.extent));
  return found.are_chosen;
}

void repeat_output_edits(Program& source, const Program& converted) {
  for (int64_t number = 1; converted.metadata.contains(record_key(converted, number)); ++number) {
    const std::string key = record_key(converted, number);
    if (!source.metadata.contains(key))
      repeat(source, JsonNode::parse(converted.metadata.at(key), "metadata " + quote(key), ExitStatus::BadModel));
  }
}

bool may_be_logits(const Program& program, const Value& scores) {
  const Ranges ranges(program);
  return std::ranges::none_of(provenance(scores), [&](const Value* part) {
    const Op* op = part->producer();
    const bool is_ranked = op && op->def().has_operand("k");
    return !part->constant() && (is_ranked || ranges.of(*part).is_within({0, 1}));
  });
}

}  // namespace graphmill
