#!/bin/bash
# Builds Ingot with the compiler, CMake, Python and libraries of Ubuntu 22.04, and so of JetPack 6, and runs the tests.
# They come from conda-forge into build-ubuntu/, so it needs micromamba, and Debian 12 on x86-64. Arguments go to ctest.
# Then it cross-compiles for arm64 with GCC 11, and runs the CPU kernels' tests under emulation.
set -euo pipefail
cd "$(dirname "$0")/.."

build=$PWD/build-ubuntu
root=$build/root
same_versions=(gcc_linux-64=11.4 gxx_linux-64=11.4 cmake=3.22 python=3.10 fmt=8.1 libprotobuf=3.12.4 flatbuffers=1.12
               nlohmann_json=3.10.5 libtiff=4.3.0 utfcpp=3.2.1 yaml-cpp=0.7 'ffmpeg=4.4.2=lgpl*' gtest=1.11 gmock=1.11)
# In place of glibc 2.35, Highway 0.16 and CLI11 2.1, which conda-forge lacks.
nearest_versions=(sysroot_linux-64=2.34 libhwy=1.1 cli11=2.3.1 xxhash libpng pkg-config)

scripts/install-system-packages.sh build arm64
if [[ ! -f $root/complete ]]; then
  micromamba create --yes --quiet --prefix "$root" --override-channels --channel conda-forge \
    "${same_versions[@]}" "${nearest_versions[@]}"
  # libcsv, stb and libjpeg-turbo are much the same in Debian 12, and are the system's.
  ln -sf /usr/include/{csv.h,stb,jpeglib.h,jmorecfg.h,jerror.h,x86_64-linux-gnu/jconfig.h} "$root/include"
  ln -sf /usr/lib/x86_64-linux-gnu/lib{csv,jpeg}.so* "$root/lib"
  # Ubuntu has these, and conda-forge does not.
  ln -sfn . "$root/include/utf8cpp"
  printf 'Name: yaml-cpp\nDescription: YAML\nVersion: 0.7\nLibs: -L%s -lyaml-cpp\n' "$root/lib" \
    >"$root/lib/pkgconfig/yaml-cpp.pc"
  rm "$root/include/iconv.h"  # it would hide glibc's
  touch "$root/complete"
fi
system_path=$PATH
export PATH=$root/bin:$PATH
VENV=$build/venv scripts/install-python-packages.sh python test

python=$build/venv/bin/python
# Programs link to the libgcc in $root/lib: like 22.04's, it is newer than the compiler, and Highway needs it.
cmake --preset release -B "$build" -DCMAKE_PREFIX_PATH="$root" -DCMAKE_{BUILD,INSTALL}_RPATH="$root/lib" \
  -DCMAKE_C_COMPILER=x86_64-conda-linux-gnu-gcc -DCMAKE_CXX_COMPILER=x86_64-conda-linux-gnu-g++ \
  -DCMAKE_CXX_FLAGS="-isystem $root/include" -DCMAKE_EXE_LINKER_FLAGS="-L$root/lib -Wl,-rpath-link,$root/lib" \
  -DINGOT_UNITY_BUILD=ON -DINGOT_BUILD_PYTHON=ON -DPython_EXECUTABLE="$python" -DINGOT_TEST_PYTHON="$python"
cmake --build "$build" -j "${JOBS:-$(nproc)}"
export INGOT_ONNX_NODE_CASES=$build/venv/lib/python3.10/site-packages/onnx/backend/test/data/node
PYTHONPATH=$build/python ctest --test-dir "$build" -j "${JOBS:-$(nproc)}" --output-on-failure "$@"

PATH=$system_path CXX=aarch64-linux-gnu-g++-11 scripts/test-aarch64.sh
