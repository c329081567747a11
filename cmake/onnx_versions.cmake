# Lists each version of each of ONNX's ops, with the library's function that defines it, for lib/formats/onnx/schemas.cpp.
find_file(GRAPHMILL_OPERATOR_SETS onnx/defs/operator_sets.h HINTS ${ONNX_DIR}/../../../include REQUIRED)
set(declaration "^class ONNX_OPERATOR_SET_SCHEMA_CLASS_NAME\\(Onnx, ([0-9]+), ([A-Za-z0-9]+)\\).*")
file(STRINGS ${GRAPHMILL_OPERATOR_SETS} versions REGEX ${declaration})
list(TRANSFORM versions REPLACE ${declaration} "\\2 0\\1")
list(TRANSFORM versions REPLACE " 0([0-9][0-9])$" " \\1") # two digits, so that they sort as text
list(SORT versions)
list(TRANSFORM versions REPLACE "(.*) 0?(.*)" [[{"\1", \2, onnx::GetOpSchema<onnx::\1_Onnx_ver\2>},]])
list(JOIN versions "\n" versions)
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/onnx_versions.inc CONTENT "${versions}\n")
target_include_directories(lib_formats PRIVATE ${PROJECT_BINARY_DIR})
