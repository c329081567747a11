#pragma once

#include <string>

namespace graphmill::coreml {

/// The key of the metadata which says that an output, [1, channels, height, width], is an image. Its value is RGB, BGR
/// or grey. Any format can carry it, and both of Core ML's describe the output so.
inline std::string image_output_key(const std::string& output) { return "graphmill.image_output." + output; }

}  // namespace graphmill::coreml
