#pragma once

#include <array>
#include <functional>
#include <string>

#include "ir/program.h"

// What is known of a port besides its type. It lies in the metadata, so that any format can carry it.
namespace graphmill::coreml {

enum class Note : std::uint8_t {
  ImageOutput,  // RGB, BGR or grey: an output, [1, channels, height, width], is an image
  Description,  // for Xcode to show
  Role,         // tokens, positions or mask: what an input of a decoder takes
};

inline std::string note_key(Note note, const std::string& port) {
  constexpr std::array prefixes{"graphmill.image_output.", "graphmill.description.", "graphmill.role."};
  return prefixes[static_cast<std::size_t>(note)] + port;
}

/// Empty if there is none.
inline std::string find_note(const Metadata& metadata, Note note, const std::string& port) {
  const auto found = metadata.find(note_key(note, port));
  return found == metadata.end() ? "" : found->second;
}

inline Metadata with_ports_renamed(const Metadata& metadata, const std::function<std::string(std::string)>& renamed) {
  Metadata result;
  for (const auto& [key, value] : metadata) {
    std::string fresh = key;
    for (const Note note : {Note::ImageOutput, Note::Description, Note::Role}) {
      const std::string prefix = note_key(note, "");
      if (key.starts_with(prefix)) fresh = prefix + renamed(key.substr(prefix.size()));
    }
    result[fresh] = value;
  }
  return result;
}

}  // namespace graphmill::coreml
