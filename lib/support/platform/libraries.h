#pragma once

#include "support/file.h"

namespace graphmill::platform {

/// A dynamic library, which stays loaded until the process ends.
class Library {
 public:
  /// If it is not at `path`, it is looked for by its name, where the program's other libraries are.
  explicit Library(const Path& path);

  /// Null if the library or the function is missing.
  template <class Function>
  Function* function(const char* name) const {
    return reinterpret_cast<Function*>(symbol(name));
  }

 private:
  void* symbol(const char* name) const;

  void* handle_;
};

}  // namespace graphmill::platform
