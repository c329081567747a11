// Replaces `new` and `delete` in the program, and not in the library. A large graph is millions of small objects, which
// mimalloc keeps closer together and frees several times faster than the system's allocator.

#include <mimalloc.h>

#include <new>

// mimalloc's own versions abort where they should throw.
void* operator new(std::size_t size) {
  if (void* memory = mi_malloc(size)) return memory;
  throw std::bad_alloc();
}

void operator delete(void* memory) noexcept { mi_free(memory); }

void operator delete(void* memory, std::size_t /*size*/) noexcept { mi_free(memory); }
