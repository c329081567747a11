# Headers that a release installed under another path. The old path is installed too, and includes the new one.
set(moved_headers
  apps/graphmill/builtins.h=api/builtins.h
  graphmill.h=api/graphmill.h
  convert/input_shapes.h=import/input_shapes.h
  convert/verify/counterpart.h=verify/port_mapping.h
  convert/verify/trials.h=verify/trials.h
  convert/verify/verification.h=verify/findings.h
  convert/verify/verifier.h=verify/differential_test.h
  convert/verify/verify.h=convert/check.h
  eval/departure.h=verify/divergence.h
  formats/app_features.h=formats/json/port_metadata.h
  formats/coreml_target.h=formats/coreml/target.h
  formats/data_set.h=formats/tensors/data_set.h
  formats/event_file.h=formats/tensorboard/event_file.h
  formats/inputs.h=formats/tensors/inputs.h
  formats/json.h=formats/json/node.h
  formats/json_attributes.h=formats/json/attributes.h
  formats/json_document.h=formats/json/document.h
  formats/json_graph.h=formats/json/graph.h
  formats/json_writer.h=formats/json/writer.h
  formats/labels.h=formats/text/labels.h
  formats/little_endian.h=formats/binary/little_endian.h
  formats/mlpackage.h=formats/coreml/package.h
  formats/named_tensor.h=formats/tensors/named_tensor.h
  formats/npz.h=formats/tensors/npz.h
  formats/onnx_model.h=formats/onnx/model.h
  formats/onnx_schemas.h=formats/onnx/schemas.h
  formats/onnx_type.h=formats/onnx/type.h
  formats/png.h=formats/tensorboard/png.h
  formats/safetensors.h=formats/tensors/safetensors.h
  formats/tensor_proto.h=formats/onnx/tensor_proto.h
  formats/text_file.h=formats/text/text_file.h
  formats/wire_format.h=formats/binary/wire_format.h
  formats/zip.h=formats/binary/zip.h
  rewrite/legalise.h=lower/legalise.h
  tensor/parallel.h=support/parallel.h
)
foreach(move IN LISTS moved_headers)
  string(REGEX MATCH "(.*)=(.*)" move ${move})
  file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/include/graphmill/${CMAKE_MATCH_1} CONTENT "#include \"${CMAKE_MATCH_2}\"\n")
endforeach()
