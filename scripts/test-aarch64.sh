#!/bin/bash
# Cross-compiles Ingot for 64-bit Arm on Debian, and runs the CPU kernels' tests under qemu-user.
# It needs qemu-user, and g++-aarch64-linux-gnu or the compiler that $CXX names, besides what `make` installs. Arm's
# libraries are unpacked into build-aarch64/, so the system is not changed. Arguments go to the test program.
set -euo pipefail
cd "$(dirname "$0")/.."

compiler=${CXX:-aarch64-linux-gnu-g++}
for tool in "$compiler" qemu-aarch64; do
  command -v "$tool" >/dev/null || { echo "There is no $tool: see the top of $0." >&2; exit 1; }
done

build=$PWD/build-aarch64
root=$build/root
libraries=$root/usr/lib/aarch64-linux-gnu

if [[ ! -f $root/unpacked ]]; then
  mkdir -p "$build"/apt/{lists/partial,archives/partial} "$root"
  touch "$build/apt/status"
  apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o "APT::Sandbox::User=$(id -un)"
       -o "Dir::State=$build/apt" -o "Dir::State::status=$build/apt/status" -o "Dir::Cache=$build/apt")
  "${apt[@]}" update
  "${apt[@]}" install --download-only --no-install-recommends \
    libfmt-dev libxxhash-dev libhwy-dev libprotobuf-dev libflatbuffers-dev libcli11-dev nlohmann-json3-dev \
    libjpeg-dev libpng-dev libwebp-dev libtiff-dev libcsv-dev libutfcpp-dev libyaml-cpp-dev libgtest-dev libgmock-dev \
    libstb-dev fonts-dejavu-core libavformat-dev libavcodec-dev libswscale-dev
  # The cross-compiler has its own C and C++ libraries.
  rm -f "$build"/apt/archives/{libc6,libc-dev,linux-libc,libstdc++,libgcc}*.deb
  for package in "$build"/apt/archives/*.deb; do dpkg-deb --extract "$package" "$root"; done
  touch "$root/unpacked"
fi

search=$libraries:$root/lib/aarch64-linux-gnu
PKG_CONFIG_SYSROOT_DIR=$root PKG_CONFIG_LIBDIR=$libraries/pkgconfig cmake --preset release -B "$build" \
  -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=aarch64 -DCMAKE_CXX_COMPILER="$compiler" \
  -DCMAKE_C_COMPILER="${compiler/g++/gcc}" -DINGOT_UNITY_BUILD=ON \
  -DCMAKE_FIND_ROOT_PATH="$root" -DCMAKE_FIND_ROOT_PATH_MODE_{PACKAGE,LIBRARY,INCLUDE}=ONLY \
  -DCMAKE_FIND_ROOT_PATH_MODE_PROGRAM=NEVER -DCMAKE_EXE_LINKER_FLAGS="-Wl,-rpath-link,$search"
cmake --build "$build" -j "${JOBS:-$(nproc)}" --target ingot ingot_tests
qemu-aarch64 -L /usr/aarch64-linux-gnu -E LD_LIBRARY_PATH="$search" "$build/bin/ingot_tests" \
  --gtest_filter='Cpu*:ThreadPool.*:Plan.*-*RepeatExactly*' "$@"
