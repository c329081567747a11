cmake_minimum_required(VERSION 3.25)
project(census LANGUAGES CXX)

find_package(graphmill 0.1 REQUIRED)

add_executable(census census.cpp)
target_link_libraries(census PRIVATE graphmill::graphmill)
