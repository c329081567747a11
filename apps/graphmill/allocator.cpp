// Replaces `new` and `delete` in the program, and not in the library. A large graph is millions of small objects, which
// mimalloc keeps closer together and frees several times faster than the system's allocator.
#include <mimalloc-new-delete.h>
