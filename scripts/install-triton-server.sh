#!/bin/bash
# Puts a Triton server, from NVIDIA's wheel of PyTriton, in build/triton. The backend's tests run against it.
set -euo pipefail
cd "$(dirname "$0")/.."

server=build/triton/pytriton/tritonserver/bin/tritonserver
[[ -x $server ]] && exit 0
echo "About to install into build/triton: nvidia-pytriton"
build/venv/bin/pip install --quiet --disable-pip-version-check --no-compile --no-deps --target build/triton \
  nvidia-pytriton==0.7.0
chmod +x "$server"
