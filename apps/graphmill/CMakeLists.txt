graphmill_layer(apps/graphmill/commands PUBLIC lib_batch lib_inspect PRIVATE CLI11::CLI11)

add_executable(graphmill main.cpp)
target_link_libraries(graphmill PRIVATE lib_api apps_graphmill_commands)
graphmill_outer_layer(graphmill)

if(NOT GRAPHMILL_SANITIZE) # which has an allocator of its own
  find_package(mimalloc REQUIRED)
  target_sources(graphmill PRIVATE allocator.cpp)
  target_link_libraries(graphmill PRIVATE mimalloc)
endif()
