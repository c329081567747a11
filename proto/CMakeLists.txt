# Core ML's schema. Include it as "proto/model.pb.h", in as few files as possible: it takes seconds to parse.
set(schemas mil.proto model.proto)
set(sources mil.pb.cc model.pb.cc)
set(headers mil.pb.h model.pb.h)
list(TRANSFORM schemas PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/)

add_custom_command(
  OUTPUT ${sources} ${headers}
  COMMAND protobuf::protoc --proto_path ${PROJECT_SOURCE_DIR} --cpp_out ${PROJECT_BINARY_DIR} ${schemas}
  DEPENDS ${schemas})
add_custom_target(coreml_headers DEPENDS ${headers})
add_dependencies(generated coreml_headers)

add_library(coreml_proto STATIC ${sources})
add_dependencies(coreml_proto coreml_headers)
target_include_directories(coreml_proto SYSTEM PUBLIC ${PROJECT_BINARY_DIR})
# The full runtime holds the lite one, and ONNX brings it anyway; a process may not have both.
target_link_libraries(coreml_proto PUBLIC protobuf::libprotobuf)
