# Parsing and instantiating these headers is most of the work of compiling a file, so it is done once for all.
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/precompiled.cpp CONTENT "")
function(graphmill_precompile target)
  add_library(${target} OBJECT ${PROJECT_BINARY_DIR}/precompiled.cpp)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/lib)
  target_link_libraries(${target} PRIVATE fmt::fmt unordered_dense::unordered_dense)
  target_precompile_headers(${target} PRIVATE
    <array> <chrono> <filesystem> <ranges> <set> <unordered_set> <support/hash_map.h> <ops/algebra.h> <ops/define.h> ${ARGN})
endfunction()
graphmill_precompile(precompiled_ir)
graphmill_precompile(precompiled <convert/registry.h>)

# The layers above lib/rewrite are mostly tables, and compile faster when optimised for size.
set(GRAPHMILL_OUTER_FLAGS "" CACHE STRING "Compiler flags for the layers above lib/rewrite")
target_compile_options(precompiled PRIVATE ${GRAPHMILL_OUTER_FLAGS})
function(graphmill_outer_layer target)
  target_compile_options(${target} PRIVATE ${GRAPHMILL_OUTER_FLAGS})
  if(NOT CMAKE_DISABLE_PRECOMPILE_HEADERS)
    target_precompile_headers(${target} REUSE_FROM precompiled)
  endif()
endfunction()

# Whatever writes a header is a dependency of this target, so that clang-tidy can run without a build.
add_custom_target(generated)

# graphmill_layer(<folder> [OPTIMISED] PUBLIC <targets>... PRIVATE <targets>...)
# Makes the sources under a folder one library, named after it: lib/ir is lib_ir.
function(graphmill_layer folder)
  cmake_parse_arguments(PARSE_ARGV 1 layer OPTIMISED "" "PUBLIC;PRIVATE")
  string(REPLACE / _ name ${folder})
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${folder}/*.cpp)
  add_library(${name} STATIC ${sources})
  target_include_directories(${name} PUBLIC "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/lib;${PROJECT_SOURCE_DIR}>")
  target_link_libraries(${name} PUBLIC ${layer_PUBLIC} PRIVATE ${layer_PRIVATE})
  if(layer_OPTIMISED)
    target_compile_options(${name} PRIVATE -O3)
  elseif(CMAKE_DISABLE_PRECOMPILE_HEADERS OR folder STREQUAL lib/support)
    return()
  elseif(folder MATCHES "^lib/(ir|formats|ops|eval|rewrite)$")
    target_precompile_headers(${name} REUSE_FROM precompiled_ir)
  else()
    graphmill_outer_layer(${name})
  endif()
endfunction()
