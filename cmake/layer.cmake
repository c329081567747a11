# The standard headers, parsed once for all layers.
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/precompiled.cpp CONTENT "")
add_library(precompiled OBJECT ${PROJECT_BINARY_DIR}/precompiled.cpp)
target_link_libraries(precompiled PRIVATE fmt::fmt)
target_precompile_headers(precompiled PRIVATE
  <algorithm> <array> <chrono> <cmath> <filesystem> <functional> <map> <memory> <mutex> <numeric> <optional> <ranges>
  <set> <span> <string> <unordered_map> <unordered_set> <variant> <vector> <fmt/format.h> <fmt/ranges.h>)

# Whatever writes a header is a dependency of this target, so that clang-tidy can run without a build.
add_custom_target(generated)

# graphmill_layer(<folder> [OPTIMISED] PUBLIC <targets>... PRIVATE <targets>...)
# Makes the sources under a folder one library, named after it: lib/ir is lib_ir.
function(graphmill_layer folder)
  cmake_parse_arguments(PARSE_ARGV 1 layer OPTIMISED "" "PUBLIC;PRIVATE")
  string(REPLACE / _ name ${folder})
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${folder}/*.cpp)
  add_library(${name} STATIC ${sources} ${PROJECT_BINARY_DIR}/precompiled.cpp)
  target_include_directories(${name} PUBLIC "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/lib;${PROJECT_SOURCE_DIR}>")
  target_link_libraries(${name} PUBLIC ${layer_PUBLIC} PRIVATE ${layer_PRIVATE})
  if(layer_OPTIMISED)
    target_compile_options(${name} PRIVATE -O3)
  elseif(NOT CMAKE_DISABLE_PRECOMPILE_HEADERS)
    target_precompile_headers(${name} REUSE_FROM precompiled)
  endif()
endfunction()

# GCC never writes the same precompiled header twice, so ccache would miss in every new build folder. This gives ccache
# what the header really depends on to hash instead (see CCACHE_PCH_EXTSUM in ./dev).
function(graphmill_describe_precompiled_header target)
  get_target_property(headers ${target} PRECOMPILE_HEADERS)
  file(CONFIGURE OUTPUT ${CMAKE_CURRENT_BINARY_DIR}/CMakeFiles/${target}.dir/cmake_pch.hxx.gch.sum
       CONTENT "${headers} ${fmt_VERSION} ${Catch2_VERSION} ${CMAKE_CXX_COMPILER_VERSION}")
endfunction()
graphmill_describe_precompiled_header(precompiled)
