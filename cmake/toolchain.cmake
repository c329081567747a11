set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()

# Fused multiply-adds would make the bytes that we write depend on the processor.
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -ffp-contract=off)

if(LINUX)
  add_link_options(LINKER:--as-needed)
  find_program(MOLD mold)
  if(MOLD)
    add_link_options(-fuse-ld=mold)
  endif()
endif()

# GCC sees dangling pointers in every conditional expression that holds a braced list, and a dangling reference in
# whatever a temporary view, such as a JsonNode, hands out.
add_compile_options("$<$<CXX_COMPILER_ID:GNU>:-Wno-dangling-pointer;-Wno-dangling-reference>")

# Lets ccache reuse a precompiled header.
add_compile_options("$<$<CXX_COMPILER_ID:Clang>:SHELL:-Xclang -fno-pch-timestamp>")

if(GRAPHMILL_SANITIZE)
  add_compile_options(-fsanitize=address,undefined,fuzzer-no-link -fno-sanitize-recover=all -gline-tables-only
                      -D_GLIBCXX_ASSERTIONS "SHELL:-include ${CMAKE_CURRENT_LIST_DIR}/unsanitized_abseil.h")
  add_link_options(-fsanitize=address,undefined)
endif()
