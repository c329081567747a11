#include "formats/json/ports.h"

#include "formats/json/node.h"
#include "formats/json/writer.h"
#include "support/text.h"

namespace graphmill {
namespace {

std::optional<JsonNode> record(const Program& program, std::string_view prefix, const std::string& port) {
  const auto entry = program.metadata.find(std::string(prefix) + port);
  if (entry == program.metadata.end()) return std::nullopt;
  return JsonNode::parse(entry->second, "metadata " + quote(entry->first), ExitStatus::BadModel);
}

Reals reals(const JsonNode& list) {
  if (list.items().empty()) list.fail("expected at least one number");
  return map(list.items(), [](const JsonNode& item) { return item.real(); });
}

}  // namespace

std::optional<Image> image_at(const Program& program, const std::string& input) {
  const std::optional<JsonNode> found = record(program, image_key_prefix, input);
  if (!found) return std::nullopt;
  const JsonNode& json = *found;
  return Image{json["colours"].string(), json["channels_last"].boolean(), json["scale"].real(), reals(json["mean"]),
               reals(json["deviation"])};
}

std::optional<Classifier> classifier_at(const Program& program, const std::string& output) {
  const std::optional<JsonNode> found = record(program, classifier_key_prefix, output);
  if (!found) return std::nullopt;
  const JsonNode& json = *found;
  const bool is_numeric = json["numeric"].boolean();
  const auto label = [&](const JsonNode& item) { return is_numeric ? fmt::to_string(item.integer()) : item.string(); };
  return Classifier{json["label"].string(), json["dictionary"].string(), map(json["classes"].items(), label),
                    is_numeric};
}

void mark(Program& program, const std::string& input, const Image& image) {
  program.metadata[std::string(image_key_prefix) + input] = format_as(image);
}

void mark(Program& program, const std::string& output, const Classifier& classifier) {
  Json json = Json::object();
  json.set("label", classifier.label_name).set("dictionary", classifier.dictionary_name);
  json.set("numeric", classifier.has_numeric_classes);
  program.metadata[std::string(classifier_key_prefix) + output] = json.set("classes", classifier.classes).one_line();
}

std::string format_as(const Image& image) {
  Json json = Json::object();
  json.set("colours", image.colours).set("channels_last", image.channels_last).set("scale", image.scale);
  return json.set("mean", image.mean).set("deviation", image.deviation).one_line();
}

}  // namespace graphmill
