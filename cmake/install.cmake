# Two components: `program`, which runs anywhere, and `library`, for find_package(graphmill).
include(CMakePackageConfigHelpers)
option(GRAPHMILL_BUNDLE "Install copies of the shared libraries that the program needs" ON)

set(bundle lib/graphmill)
set_target_properties(graphmill PROPERTIES INSTALL_RPATH $<IF:$<PLATFORM_ID:Darwin>,@loader_path,$ORIGIN>/../${bundle})
if(LINUX) # or CMake would pad the built program's search path with colons, each of which means the current folder
  set_target_properties(graphmill PROPERTIES BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH_USE_LINK_PATH ON)
endif()
install(TARGETS graphmill DESTINATION bin COMPONENT program)
install(FILES LICENSE DESTINATION share/graphmill COMPONENT program)
install(DIRECTORY docs examples schemas DESTINATION share/graphmill USE_SOURCE_PERMISSIONS COMPONENT program
        PATTERN __pycache__ EXCLUDE)
if(GRAPHMILL_BUNDLE)
  install(CODE "
    set(program \"$<TARGET_FILE:graphmill>\")
    set(blas \"${GRAPHMILL_BLAS}\")
    set(bundle ${bundle})
    set(CMAKE_OBJDUMP \"${CMAKE_OBJDUMP}\")
    include(\"${CMAKE_CURRENT_LIST_DIR}/bundle.cmake\")" COMPONENT program)
endif()

add_library(library INTERFACE)
set_target_properties(library PROPERTIES EXPORT_NAME graphmill)
target_link_libraries(library INTERFACE lib_api)
target_compile_features(library INTERFACE cxx_std_20)
target_include_directories(library INTERFACE $<BUILD_INTERFACE:${PROJECT_BINARY_DIR}/include>
                           $<INSTALL_INTERFACE:include> $<INSTALL_INTERFACE:include/graphmill>)
add_library(graphmill::graphmill ALIAS library)

get_property(layers GLOBAL PROPERTY graphmill_layers)
install(TARGETS library ${layers} coreml_proto events_proto tensorflow_proto EXPORT targets DESTINATION ${bundle} COMPONENT library)
include(${CMAKE_CURRENT_LIST_DIR}/moved_headers.cmake)
install(DIRECTORY lib/ ${PROJECT_BINARY_DIR}/include/graphmill/ DESTINATION include/graphmill COMPONENT library
        FILES_MATCHING PATTERN *.h)
install(EXPORT targets NAMESPACE graphmill:: DESTINATION lib/cmake/graphmill COMPONENT library)
write_basic_package_version_file(graphmill-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES cmake/graphmill-config.cmake cmake/dependencies.cmake ${PROJECT_BINARY_DIR}/graphmill-config-version.cmake
        DESTINATION lib/cmake/graphmill COMPONENT library)
