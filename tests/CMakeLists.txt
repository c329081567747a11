find_package(Catch2 3 REQUIRED)

file(GLOB_RECURSE unit_sources CONFIGURE_DEPENDS unit/*.cpp)
add_executable(unit_tests ${unit_sources})
target_link_libraries(unit_tests PRIVATE frontends passes backends Catch2::Catch2WithMain)
target_compile_options(unit_tests PRIVATE -O0)
target_precompile_headers(unit_tests PRIVATE
  <catch2/catch_test_macros.hpp> <catch2/matchers/catch_matchers_string.hpp>
  <algorithm> <filesystem> <functional> <map> <memory> <variant> <fmt/format.h> <fmt/ranges.h>)
add_test(NAME unit COMMAND unit_tests WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
