#include "support/platform/libraries.h"

#include <dlfcn.h>

namespace graphmill::platform {

Library::Library(const Path& path) : handle_(::dlopen(path.c_str(), RTLD_LAZY)) {
  if (!handle_) handle_ = ::dlopen(path.filename().c_str(), RTLD_LAZY);
}

void* Library::symbol(const char* name) const { return handle_ ? ::dlsym(handle_, name) : nullptr; }

}  // namespace graphmill::platform
