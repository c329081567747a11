graphmill_layer(apps/graphmill/commands PUBLIC lib_convert PRIVATE CLI11::CLI11)

add_library(builtins STATIC builtins.cpp)
target_link_libraries(builtins PUBLIC frontends passes backends)
target_precompile_headers(builtins REUSE_FROM precompiled)

add_executable(graphmill main.cpp)
target_link_libraries(graphmill PRIVATE builtins apps_graphmill_commands)
target_precompile_headers(graphmill REUSE_FROM precompiled)
