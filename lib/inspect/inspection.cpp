#include "inspect/inspection.h"

#include <set>

#include "convert/report_text.h"
#include "eval/stored.h"
#include "formats/coreml/port_notes.h"
#include "formats/json/port_metadata.h"
#include "inspect/neural_engine.h"
#include "ops/suppression.h"
#include "support/text.h"

namespace graphmill {
namespace {

struct OpCounts {
  explicit OpCounts(ModelView model) {
    for (const Program& function : model)
      function.body().walk([&](const Op& op) { ++(op.def().is_opaque() ? opaque : defined)[op.name()]; });
  }

  std::map<std::string, int64_t> defined;
  std::map<std::string, int64_t> opaque;
};

template <class Map>
Json to_object(const Map& entries) {
  Json object = Json::object();
  for (const auto& [key, value] : entries) object.set(key, value);
  return object;
}

std::string commonest_first(const std::map<std::string, int64_t>& counts) {
  std::vector<std::pair<std::string, int64_t>> sorted(counts.begin(), counts.end());
  std::ranges::stable_sort(sorted, std::greater(), [](const auto& entry) { return entry.second; });
  std::string text;
  for (const auto& [name, count] : sorted) text += fmt::format("  {:>6}  {}\n", count, printable(name));
  return text;
}

/// A value may be a whole vocabulary.
std::string abridged(const std::string& value) {
  constexpr std::size_t most_shown = 100;
  const std::string text = printable(value);
  return text.size() <= most_shown ? text : fmt::format("{:.{}}... (all of it with --json)", text, most_shown);
}

/// The facts of Xcode's General tab that the ports and the metadata do not give.
struct XcodeFacts {
  explicit XcodeFacts(const Inspection& inspection) {
    constexpr std::array systems{"iOS 11, macOS 10.13", "iOS 11.2, macOS 10.13.2", "iOS 12, macOS 10.14",
                                 "iOS 13, macOS 10.15", "iOS 14, macOS 11",        "iOS 15, macOS 12",
                                 "iOS 16, macOS 13",    "iOS 17, macOS 14",        "iOS 18, macOS 15",
                                 "iOS 26, macOS 26"};
    const int64_t version = inspection.specification_version.value_or(0);
    availability = version >= 1 && version <= std::ssize(systems) ? systems[version - 1] : "an unknown system";
    kind = inspection.format == "program" ? "ML Program" : "neural network";
    for (const Program& function : inspection.model) {
      for (const auto& [name, classifier] : function.ports.classifiers) labels = classifier.classes;
      if (const Op* suppression = ops::coreml::final_suppression(function.body())) {
        kind = "pipeline of an ML Program and non-maximum suppression";
        labels = suppression->attribute("classes").get<Texts>();
      }
      for (const Value* constant : function.constants()) {
        constexpr int64_t smallest_weight = 100;
        if (constant->constant()->size() >= smallest_weight) storage.emplace(name_of(constant->dtype()));
      }
      function.body().walk([&](const Op& op) {
        for (const Value* result : op.results()) {
          if (result->type().is_tensor() && is_float(result->dtype()) && op.origin().type != "cast" &&
              !op.is(ops::coreml::suppression))
            compute.emplace(name_of(result->dtype()));
        }
      });
    }
  }

  std::string kind;
  std::string availability;
  std::set<std::string> compute;
  std::set<std::string> storage;
  Texts labels;
};

std::string xcode_text(const XcodeFacts& facts) {
  constexpr int64_t most_labels = 5;
  std::string text = fmt::format("Core ML\n  type     {}\n  needs    {}\n", facts.kind, facts.availability);
  if (!facts.compute.empty()) text += fmt::format("  compute  {}\n", fmt::join(facts.compute, ", "));
  if (!facts.storage.empty()) text += fmt::format("  storage  {}\n", fmt::join(facts.storage, ", "));
  if (facts.labels.empty()) return text;
  return text + fmt::format("  labels   {}: {}{}\n", facts.labels.size(),
                            fmt::join(map(sublist(facts.labels, 0, most_labels), quote), ", "),
                            std::ssize(facts.labels) > most_labels ? ", ..." : "");
}

std::string obstacles_text(const std::vector<Obstacle>& obstacles) {
  std::string text = "obstacles to the Neural Engine (only a device shows where an op runs)\n";
  for (const auto& [cause, place, count, remedy] : obstacles) {
    text += fmt::format("  {}\n    at {}{}\n    {}\n", cause, place,
                        count > 1 ? fmt::format(", and {} more", count - 1) : "",
                        remedy.empty() ? "no flag removes it" : "to remove it: " + remedy);
  }
  return obstacles.empty() ? text + "  none that graphmill knows of\n" : text;
}

Json to_json(const Obstacle& obstacle) {
  return Json::object()
      .set("cause", obstacle.cause)
      .set("place", obstacle.place)
      .set("count", obstacle.count)
      .set("remedy", obstacle.remedy.empty() ? Json() : obstacle.remedy);
}

Json to_json(const XcodeFacts& facts) {
  return Json::object()
      .set("type", facts.kind)
      .set("needs", facts.availability)
      .set("compute", Texts(facts.compute.begin(), facts.compute.end()))
      .set("storage", Texts(facts.storage.begin(), facts.storage.end()))
      .set("labels", facts.labels);
}

}  // namespace

std::string Inspection::json() const {
  const OpCounts counts(model);
  const auto obstacles = [&] {
    return map(neural_engine_obstacles(model), [](const Obstacle& one) { return to_json(one); });
  };
  return Json::object()
      .set("format", format)
      .set("inputs", to_json(input_ports(model.front())))
      .set("outputs", to_json(output_ports(model.front())))
      .set("functions", to_json(map(model, ports_of)))
      .set("op_count", model.op_count())
      .set("ops", to_object(counts.defined))
      .set("undefined_ops", to_object(counts.opaque))
      .set("weight_bytes", weight_bytes(model))
      .set("metadata", to_object(metadata_with_ports(model.front())))
      .set("core_ml", specification_version ? to_json(XcodeFacts(*this)) : Json())
      .set("neural_engine_obstacles", format == "program" ? obstacles() : Json())
      .dump();
}

std::string Inspection::text() const {
  const OpCounts counts(model);
  std::string text = fmt::format("{} model, {}, {} of weights\n", format, counted(model.op_count(), "op"),
                                 human_bytes(weight_bytes(model)));
  text += ports_text(map(model, ports_of));
  if (specification_version) text += xcode_text(XcodeFacts(*this));
  Metadata metadata = model.metadata();
  std::erase_if(metadata,
                [](const auto& entry) { return entry.first.starts_with(note_key(coreml::Note::Description, "")); });
  if (!metadata.empty()) text += "metadata\n";
  for (const auto& [key, value] : metadata) text += fmt::format("  {}: {}\n", printable(key), abridged(value));
  text += "ops\n" + commonest_first(counts.defined);
  if (!counts.opaque.empty()) text += "ops without a definition\n" + commonest_first(counts.opaque);
  return format == "program" ? text + obstacles_text(neural_engine_obstacles(model)) : text;
}

}  // namespace graphmill
