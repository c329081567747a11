#include "tensor/blas.h"

namespace graphmill {

const platform::Library& blas() {
  static const platform::Library loaded = [] {
    const platform::Library library(GRAPHMILL_BLAS);
    // Its own threads spin while they wait, which starves ours and is several times slower on a busy machine.
    if (auto* set_threads = library.function<void(int)>("openblas_set_num_threads")) set_threads(1);
    return library;
  }();
  return loaded;
}

}  // namespace graphmill
