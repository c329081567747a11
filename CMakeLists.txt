cmake_minimum_required(VERSION 3.25)
project(graphmill VERSION 0.1.0 LANGUAGES CXX)

option(GRAPHMILL_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(GRAPHMILL_SANITIZE "Build with AddressSanitizer and UBSan, and build the fuzzers; needs clang" OFF)

include(cmake/toolchain.cmake)
include(cmake/dependencies.cmake)
include(cmake/layer.cmake)

add_subdirectory(proto)

# From the bottom up: a folder may include only what it names here.
graphmill_layer(lib/support PUBLIC fmt::fmt unordered_dense::unordered_dense
                PRIVATE absl::strings reproc++ simdutf::simdutf spdlog::spdlog TBB::tbb ${GRAPHMILL_XXHASH} ${CMAKE_DL_LIBS})
graphmill_layer(lib/tensor OPTIMISED PUBLIC lib_support PRIVATE hwy::hwy)
graphmill_layer(lib/ir PUBLIC lib_tensor PRIVATE absl::strings)
graphmill_layer(lib/formats PUBLIC lib_ir PRIVATE re2::re2 nlohmann_json::nlohmann_json ONNX::onnx ZLIB::ZLIB events_proto absl::crc32c
                absl::strings simdutf::simdutf libjpeg-turbo::turbojpeg PNG::PNG)
graphmill_layer(lib/ops PUBLIC lib_ir)
graphmill_layer(lib/eval PUBLIC lib_ops)
graphmill_layer(lib/rewrite PUBLIC lib_eval PRIVATE absl::function_ref)
graphmill_layer(lib/lower PUBLIC lib_rewrite)

graphmill_layer(lib/import PUBLIC lib_rewrite lib_formats)

graphmill_layer(lib/pipeline PUBLIC lib_lower lib_formats PRIVATE re2::re2)
graphmill_layer(lib/verify PUBLIC lib_pipeline)
graphmill_layer(lib/convert PUBLIC lib_verify lib_import PRIVATE re2::re2)
graphmill_layer(lib/batch PUBLIC lib_convert)
graphmill_layer(lib/inspect PUBLIC lib_convert)

graphmill_layer(frontends PUBLIC lib_convert PRIVATE coreml_proto tensorflow_proto nlohmann_json::nlohmann_json ONNX::onnx)

graphmill_layer(passes PUBLIC lib_convert PRIVATE re2::re2)

graphmill_layer(backends PUBLIC lib_convert PRIVATE coreml_proto nlohmann_json::nlohmann_json ONNX::onnx)

graphmill_layer(lib/api PUBLIC frontends passes backends lib_batch lib_inspect)

target_compile_definitions(lib_support PRIVATE GRAPHMILL_VERSION="${PROJECT_VERSION}")
target_compile_definitions(lib_tensor PRIVATE GRAPHMILL_BLAS="${GRAPHMILL_BLAS}")
include(cmake/onnx_versions.cmake)

add_subdirectory(apps/graphmill)
include(cmake/install.cmake)

if(GRAPHMILL_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
