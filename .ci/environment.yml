# clang-tidy needs clang's own headers, and a clang of its own version to precompile the others.
name: graphmill-lint
channels: [conda-forge]
dependencies:
  - clang=22
  - clang-tools=22
