#include "backends/coreml/program/pipeline.h"

#include "backends/coreml/interface.h"
#include "formats/coreml/port_notes.h"
#include "ops/suppression.h"
#include "proto/model.pb.h"
#include "support/text.h"

namespace graphmill::to_coreml {
namespace {

/// Any number of rows.
void describe_kept(const std::string& name, int64_t columns, const std::string& text,
                   spec::FeatureDescription& feature) {
  feature.set_name(name);
  feature.set_shortdescription(well_formed(text));
  spec::ArrayFeatureType& array = *feature.mutable_type()->mutable_multiarraytype();
  array.set_datatype(spec::ArrayFeatureType::FLOAT32);
  array.mutable_shaperange()->add_sizeranges()->set_upperbound(-1);
  spec::SizeRange& width = *array.mutable_shaperange()->add_sizeranges();
  width.set_lowerbound(columns);
  width.set_upperbound(columns);
}

void add_threshold(const Port& port, bool is_optional, spec::ModelDescription& description) {
  spec::FeatureDescription& feature = *description.add_input();
  feature.set_name(port.name);
  feature.set_shortdescription(port.summary);
  feature.mutable_type()->mutable_doubletype();
  feature.mutable_type()->set_isoptional(is_optional);
}

spec::Model suppression_model(const spec::Model& network, const Program& detector, const Op& op) {
  spec::Model model;
  model.set_specificationversion(network.specificationversion());
  spec::ModelDescription& description = *model.mutable_description();
  *description.mutable_input() = network.description().output();
  const std::vector<Port> thresholds = threshold_ports(op);
  for (const Port& port : thresholds) add_threshold(port, false, description);
  const std::vector<Program::Output> outputs = detector.outputs();
  for (const Value* result : op.results()) {
    const std::string& name = std::ranges::find(outputs, result, &Program::Output::value)->name;
    const std::string own = coreml::find_note(detector.metadata, coreml::Note::Description, name);
    const char* usual = result == &op.result(0) ? "For each box, the confidence of each class"
                                                : "For each box, its centre and its size, as parts of the image";
    describe_kept(legal_name(name), result->shape()[1].value(), own.empty() ? usual : own, *description.add_output());
  }

  spec::NonMaximumSuppression& settings = *model.mutable_nonmaximumsuppression();
  settings.mutable_picktop()->set_perclass(op.flag("per_class"));
  for (const std::string& label : op.attribute("classes").get<Texts>())
    settings.mutable_stringclasslabels()->add_vector(well_formed(label));
  settings.set_iouthreshold(op.real("iou_threshold"));
  settings.set_confidencethreshold(op.real("confidence_threshold"));
  settings.set_confidenceinputfeaturename(description.input(0).name());
  settings.set_coordinatesinputfeaturename(description.input(1).name());
  settings.set_iouthresholdinputfeaturename(thresholds[0].name);
  settings.set_confidencethresholdinputfeaturename(thresholds[1].name);
  settings.set_confidenceoutputfeaturename(description.output(0).name());
  settings.set_coordinatesoutputfeaturename(description.output(1).name());
  return model;
}

}  // namespace

Program network_of(const Program& detector) {
  Program network = clone(detector);
  const Values boxes = ops::coreml::final_suppression(network.body())->operands();
  ops::coreml::remove_final_suppression(network);
  network.set_outputs({{"raw_confidence", boxes[0]}, {"raw_coordinates", boxes[1]}});
  return network;
}

spec::Model pipeline_of(spec::Model network, const Program& detector, FunctionPorts& ports) {
  const Op& op = *ops::coreml::final_suppression(detector.body());
  const spec::Model suppression = suppression_model(network, detector, op);
  spec::Model model;
  model.set_specificationversion(network.specificationversion());
  spec::ModelDescription& description = *model.mutable_description() = network.description();
  network.mutable_description()->clear_metadata();
  for (const Port& port : threshold_ports(op)) add_threshold(ports.inputs.emplace_back(port), true, description);
  *description.mutable_output() = suppression.description().output();
  ports.outputs = output_ports(detector);

  spec::Pipeline& pipeline = *model.mutable_pipeline();
  *pipeline.add_models() = std::move(network);
  *pipeline.add_models() = suppression;
  for (const char* name : {"network", "suppression"}) pipeline.add_names(name);
  return model;
}

}  // namespace graphmill::to_coreml
