#!/usr/bin/env bash
# A record of how graphmill 56f17b7 wrote its files in this folder. Do not run it with a later one.
set -euo pipefail
for to in json mil; do
  graphmill convert flow.onnx -o flow.$to --dim batch=1..4 --dim width=2,3
  graphmill convert custom.onnx -o custom.$to --keep-custom-ops --pipeline empty
done
graphmill convert flow.onnx -o flow.mlpackage --dim batch=1..4 --dim width=2..3 --precision float32 --target iOS18
graphmill convert photo.onnx -o photo.mlpackage --labels labels.txt --rename x=photo --rename classLabel=animal \
  --image x=BGR --image-layout NHWC --image-scale 1/255 --image-mean 0.4,0.5,0.6 --image-std 0.2,0.25,0.5 \
  --author Équipe --license MIT --description "Tells animals apart" --model-version 1.2 --metadata task=demo
for to in json mil; do
  graphmill convert photo.mlpackage -o photo.$to
done
graphmill convert custom.onnx --pipeline team.pipeline.json --print-pipeline >printed.pipeline.json
