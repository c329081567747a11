#pragma once

#include <optional>

#include "ir/model.h"

namespace graphmill {

/// What `graphmill inspect` shows.
struct Inspection {
  std::string text() const;
  std::string json() const;

  ModelView model;
  std::string format;
  std::optional<int64_t> specification_version;  // of a Core ML model
};

}  // namespace graphmill
