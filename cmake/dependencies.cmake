# Link libpthread as a library. The flag -pthread would reach only some targets, and not the precompiled headers.
set(THREADS_HAVE_PTHREAD_ARG FALSE)

find_package(absl REQUIRED)
find_package(CLI11 REQUIRED)
find_package(flatbuffers REQUIRED)
find_package(fmt REQUIRED)
find_package(hwy REQUIRED)
find_package(libjpeg-turbo 3 REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(Protobuf REQUIRED CONFIG)
find_package(ONNX REQUIRED)
find_package(PNG REQUIRED)
find_package(re2 REQUIRED)
find_package(reproc++ REQUIRED)
find_package(simdutf REQUIRED)
find_package(spdlog 1.17 REQUIRED)
find_package(TBB REQUIRED)
find_package(unordered_dense REQUIRED)
find_package(ZLIB REQUIRED)
find_library(GRAPHMILL_XXHASH xxhash REQUIRED)

# ONNX's headers call into protobuf, which its targets do not say.
target_link_libraries(ONNX::onnx_proto INTERFACE protobuf::libprotobuf)

# Not linked: see lib/tensor/blas.h.
find_library(GRAPHMILL_BLAS openblas REQUIRED)
