#!/bin/bash
# Installs the missing Debian or Ubuntu packages of the named groups: build, python, deb, lint, sanitize, arm64.
# The CUDA toolkit is never needed to build: Ingot opens the driver and NVRTC at run time.
set -euo pipefail

declare -A groups=(
  [build]="g++ cmake ninja-build pkg-config
           libfmt-dev libxxhash-dev libhwy-dev libprotobuf-dev protobuf-compiler libflatbuffers-dev flatbuffers-compiler
           libcli11-dev nlohmann-json3-dev libjpeg-dev libpng-dev libwebp-dev libtiff-dev
           libcsv-dev libutfcpp-dev libyaml-cpp-dev libstb-dev fonts-dejavu-core
           libavformat-dev libavcodec-dev libswscale-dev
           libgtest-dev libgmock-dev"
  [python]="python3 python3-venv python3-dev ca-certificates"
  [arm64]="g++-11-aarch64-linux-gnu qemu-user"
  [deb]="dpkg-dev file"
  [lint]="clang-format-19 clang-tidy-19"
  [sanitize]="clang-19 libclang-rt-19-dev llvm-19"
)

wanted=()
for group in "$@"; do
  read -r -d '' -a packages <<<"${groups[$group]}" || true
  wanted+=("${packages[@]}")
done

if ! command -v apt-get >/dev/null; then
  echo "This is not Debian or Ubuntu, so nothing is installed. Ingot needs the like of: ${wanted[*]}" >&2
  exit 0
fi

missing=()
for package in "${wanted[@]}"; do
  [[ $(dpkg-query --show --showformat '${db:Status-Status} ' "$package" 2>/dev/null) =~ (^| )installed ]] ||
    missing+=("$package")
done
((${#missing[@]} > 0)) || exit 0

echo "About to install with apt-get: ${missing[*]}"
as_root=()
if ((EUID != 0)); then
  command -v sudo >/dev/null || { echo "There is no sudo: install them as root, then try again." >&2; exit 1; }
  as_root=(sudo)
fi
"${as_root[@]}" apt-get update -qq
"${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "${missing[@]}"
