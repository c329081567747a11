# schema_library(<target> <schema>...): include one as "proto/<schema>.pb.h", in as few files as possible, since it
# takes seconds to parse.
function(schema_library target)
  list(TRANSFORM ARGN APPEND .pb.cc OUTPUT_VARIABLE sources)
  list(TRANSFORM ARGN APPEND .pb.h OUTPUT_VARIABLE headers)
  list(TRANSFORM ARGN REPLACE .+ ${CMAKE_CURRENT_SOURCE_DIR}/\\0.proto OUTPUT_VARIABLE schemas)
  add_custom_command(
    OUTPUT ${sources} ${headers}
    COMMAND protobuf::protoc --proto_path ${PROJECT_SOURCE_DIR} --cpp_out ${PROJECT_BINARY_DIR} ${schemas}
    DEPENDS ${schemas})
  add_custom_target(${target}_headers DEPENDS ${headers})
  add_dependencies(generated ${target}_headers)

  add_library(${target} STATIC ${sources})
  add_dependencies(${target} ${target}_headers)
  target_include_directories(${target} SYSTEM PUBLIC $<BUILD_INTERFACE:${PROJECT_BINARY_DIR}>)
  # The full runtime holds the lite one, and ONNX brings it anyway; a process may not have both.
  target_link_libraries(${target} PUBLIC protobuf::libprotobuf)
endfunction()

schema_library(coreml_proto mil model)
schema_library(events_proto events)
schema_library(tensorflow_proto tensorflow)

# Include it as "proto/tflite_generated.h". The names of fields are kept, so that options can be read as attributes.
add_custom_command(
  OUTPUT tflite_generated.h
  COMMAND flatbuffers::flatc --cpp --scoped-enums --reflect-names --no-warnings ${CMAKE_CURRENT_SOURCE_DIR}/tflite.fbs
  DEPENDS tflite.fbs)
add_custom_target(tflite_header DEPENDS tflite_generated.h)
add_dependencies(generated tflite_header)
add_dependencies(tensorflow_proto tflite_header)
target_link_libraries(tensorflow_proto PRIVATE flatbuffers::flatbuffers)
