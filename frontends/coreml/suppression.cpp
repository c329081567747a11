#include "frontends/coreml/suppression.h"

#include "ir/builder.h"
#include "ops/suppression.h"
#include "proto/model.pb.h"
#include "rewrite/interface.h"
#include "support/text.h"

namespace graphmill::from_coreml {

bool is_detector(const spec::Model& model) {
  const auto& stages = model.pipeline().models();
  return stages.size() == 2 && stages[0].has_mlprogram() && stages[1].has_nonmaximumsuppression();
}

void append_suppression(Program& network, const spec::Model& model) {
  const spec::NonMaximumSuppression& settings = model.nonmaximumsuppression();
  for (const spec::FeatureDescription& output : model.description().output()) {
    const spec::ArrayFeatureType& array = output.type().multiarraytype();
    const auto& ranges = array.shaperange().sizeranges();
    require(array.shape().empty() && (ranges.empty() || (ranges[0].lowerbound() == 0 && ranges[0].upperbound() < 0)),
            "its suppression limits the number of boxes, which is not supported; convert the detector's source");
  }
  const Values boxes = map(Texts{settings.confidenceinputfeaturename(), settings.coordinatesinputfeaturename()},
                           [&](const std::string& name) {
                             require(find_output(network, name), "nothing gives the tensor {}", quote(name));
                             return find_output(network, name);
                           });
  Texts classes(settings.stringclasslabels().vector().begin(), settings.stringclasslabels().vector().end());
  for (const int64_t label : settings.int64classlabels().vector()) classes.push_back(std::to_string(label));

  Builder builder(network);
  builder.set_origin({"suppression", "nonMaximumSuppression"});
  const Exprs kept = builder.build_all(ops::coreml::suppression, boxes,
                                       {{"iou_threshold", settings.iouthreshold()},
                                        {"confidence_threshold", settings.confidencethreshold()},
                                        {"per_class", settings.picktop().perclass()},
                                        {"classes", classes}});
  network.set_outputs({{settings.confidenceoutputfeaturename(), kept[0].get()},
                       {settings.coordinatesoutputfeaturename(), kept[1].get()}});
}

}  // namespace graphmill::from_coreml
