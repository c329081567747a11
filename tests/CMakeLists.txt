find_package(Catch2 3 REQUIRED)

file(GLOB_RECURSE unit_sources CONFIGURE_DEPENDS unit/*.cpp)
add_executable(unit_tests ${unit_sources})
target_link_libraries(unit_tests PRIVATE lib_api ONNX::onnx Catch2::Catch2WithMain)
target_include_directories(unit_tests PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_compile_options(unit_tests PRIVATE -O0)
target_precompile_headers(unit_tests PRIVATE
  <catch2/catch_test_macros.hpp> <catch2/matchers/catch_matchers_string.hpp>
  <random> <ops/algebra.h> <convert/registry.h>)
add_test(NAME unit COMMAND unit_tests WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})

# Each text file in passes/ tests the pass that it is named after.
add_executable(pass_check tools/pass_check.cpp)
target_link_libraries(pass_check PRIVATE lib_api)
graphmill_outer_layer(pass_check)
file(GLOB pass_tests CONFIGURE_DEPENDS passes/*.mil)
foreach(file IN LISTS pass_tests)
  cmake_path(GET file STEM name)
  add_test(NAME passes/${name} COMMAND pass_check ${file})
endforeach()

add_subdirectory(fuzz)

add_executable(stream_zip tools/stream_zip.cpp)
target_link_libraries(stream_zip PRIVATE lib_formats)

add_executable(write_reference tools/write_reference.cpp)
target_link_libraries(write_reference PRIVATE lib_api ONNX::onnx)
target_compile_options(write_reference PRIVATE -O0)
add_test(NAME reference_pages COMMAND write_reference ${PROJECT_SOURCE_DIR}/docs/reference --check)

# Each Python file is one test. `./dev test` sets GRAPHMILL_PYTHON to a Python with the packages of environment.yml.
# -rfEs lists the skipped tests too, which `./dev test` then shows.
file(GLOB python_tests CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} cli/test_*.py oracle/test_*.py)
foreach(file IN LISTS python_tests)
  string(REGEX REPLACE "test_(.*)\\.py" "\\1" name ${file})
  add_test(NAME ${name} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
    COMMAND sh -c [[exec "${GRAPHMILL_PYTHON:-python3}" -m pytest -q -rfEs "$0"]] tests/${file})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT GRAPHMILL_BUILD=${PROJECT_BINARY_DIR})
endforeach()
set_tests_properties(oracle/sets PROPERTIES COST 1000) # the longest starts first
