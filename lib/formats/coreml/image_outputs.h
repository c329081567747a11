#pragma once

#include "formats/coreml/port_notes.h"

namespace graphmill::coreml {

/// An earlier name, which programs that include this header may still use.
inline std::string image_output_key(const std::string& output) { return note_key(Note::ImageOutput, output); }

}  // namespace graphmill::coreml
