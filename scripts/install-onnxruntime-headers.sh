#!/bin/bash
# Puts ONNX Runtime's headers, from conda-forge, in build/onnxruntime. The provider then works with that version and
# all later ones.
set -euo pipefail
cd "$(dirname "$0")/.."

folder=$PWD/build/onnxruntime
[[ -d $folder/include ]] && exit 0
installer=$(command -v micromamba mamba conda | head -n 1) || true
if [[ -z $installer ]]; then
  echo "There is no micromamba, mamba or conda to fetch ONNX Runtime's headers with." >&2
  echo "Give CMake their folder as INGOT_ONNXRUNTIME_HEADERS instead." >&2
  exit 1
fi
"$installer" create --yes --quiet --no-deps --prefix "$folder" --override-channels --channel conda-forge \
  'onnxruntime-cpp=1.24.2=*cpu'
