#!/bin/bash
# Makes build/venv, or else $VENV, and installs into it the Python packages of the named groups:
# python, test, reference, triton, demo, wheel, lint.
set -euo pipefail
cd "$(dirname "$0")/.."

# Than Ubuntu 22.04's, for which these two have no current release.
newer_python="python_version>'3.10'"
onnxruntime="onnxruntime onnxruntime==1.32.0;$newer_python"

declare -A groups=(
  [python]="nanobind~=3.1 numpy typing_extensions"
  # The tests' list of unsupported node cases is for exactly this onnx, and what keeps their cluster off the network
  # is for exactly this Ray.
  [test]="onnx==1.22.0 $onnxruntime numpy pillow opencv-python-headless pytest ray[data]==2.61.0;$newer_python"
  [reference]="onnx==1.22.0 $onnxruntime numpy pillow"
  [triton]="tritonclient[grpc,http]"
  [demo]="onnx==1.22.0 numpy pillow huggingface_hub safetensors scikit-image"
  [wheel]="auditwheel patchelf wheel pip>=23"
  [lint]="ruff==0.17.8 mypy==2.5.0"
)
venv=${VENV:-build/venv}

if [[ ! -x $venv/bin/pip ]]; then
  python3 -c 'import ensurepip' 2>/dev/null || scripts/install-system-packages.sh python
  python3 -m venv "$venv"
fi

for group in "$@"; do
  record=$venv/installed-$group
  [[ -f $record && $(<"$record") == "${groups[$group]}" ]] && continue
  read -r -a packages <<<"${groups[$group]}"
  echo "About to install into $venv: ${packages[*]}"
  "$venv/bin/pip" install --quiet --disable-pip-version-check --no-compile "${packages[@]}"
  echo "${groups[$group]}" >"$record"
done
