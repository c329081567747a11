#pragma once

#include "ir/program.h"
#include "support/log.h"

// Changes to what a model returns, which apps ask for. Each leaves a record in the metadata, so that `verify` can make
// the same change to the source.
namespace graphmill {

/// Each output is given by its position.
void add_softmax(Program& program, int64_t output);
/// Makes it float32[1, channels, height, width]: output * scale + bias, within 0..255.
void make_pixels(Program& program, int64_t output, double scale, double bias);

struct DetectorHead {
  std::string layout;  // one of `detector_layouts`
  int64_t classes;
  int64_t columns;  // of the scores, which are 0 beyond the classes
  Reals extent;     // the width and the height of the image, in the unit of the boxes
};
Texts detector_layouts();
/// Replaces the outputs by `confidence` and `coordinates`, as Core ML's suppression takes them. Returns whether the
/// model has chosen among its boxes already.
bool decode_detections(Program& program, const DetectorHead& head, const Log& log);

/// Makes the changes that `converted` records and `source` does not.
void repeat_output_edits(Program& source, const Program& converted);

/// Whether nothing that `scores` is put together from is known to lie in 0..1.
bool may_be_logits(const Program& program, const Value& scores);

}  // namespace graphmill
