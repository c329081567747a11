# The tests' oracles and the Python checks. They live apart from the build's libraries, as they need another protobuf.
name: graphmill-tests
channels: [conda-forge]
dependencies:
  - python=3.12
  - onnx=1.21 # later releases ship no node tests
  - onnxruntime=1.24=*cpu*
  - pytorch-cpu=2.10
  - torchvision=0.25=*cpu*
  - transformers=5.17
  - timm=1.0.27
  - onnxscript=0.5.6
  - numpy<2.5 # for coreai-torch
  - scipy
  - safetensors
  - scikit-learn
  - jsonschema
  - pytest
  - ruff
  - mypy
  - actionlint
  - graphviz
  - parallel
  - pip
  - pip:
      - auditwheel==6.8.2
      - coreai-torch==0.4.3
      - coremltools==9.0
      - expecttest==0.3.0 # for the samples of PyTorch's own op tests
      - paddlepaddle==3.3.1
      - tensorboard==2.20.0 # later releases need a newer protobuf than conda-forge pairs with these
      - tree-sitter==0.27.0
      - tree-sitter-swift==0.7.4
      - ziglang==0.15.2 # for the headers of macOS and libc++
