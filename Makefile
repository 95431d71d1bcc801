# A front for CMake that also sets up the machine. Any target works on a fresh Debian 12 or 13, or Ubuntu 24.04, and all
# but lint, format and sanitize on Ubuntu 22.04.
PYTHON := build/venv/bin/python
JOBS ?= $(shell nproc)
PREFIX ?= /usr/local
# The newest that a wheel may need. One that is built on a later system than Debian 12 needs that system's.
GLIBC ?= $(shell getconf GNU_LIBC_VERSION | awk '{ print ($$2 > 2.36 ? $$2 : 2.35) }')
export CMAKE_CXX_COMPILER_LAUNCHER ?= $(shell command -v ccache)

# The tracked and new files that match the patterns; outside a Git checkout, all but the build folders'.
files = $(shell { git ls-files --cached --others --exclude-standard || find * -type f -not -path 'build*'; } 2>/dev/null \
                | grep -E '$(1)' | xargs -r ls -d 2>/dev/null)

.PHONY: all python onnxruntime triton test test-triton test-packages sanitize demo install deb wheel lint format clean packages venv
.NOTPARALLEL:

all: packages build/build.ninja
	cmake --build build -j $(JOBS) --target ingot_command ingot_c trtexec trtexec10

python: build/python/enabled
	cmake --build build -j $(JOBS) --target ingot_python ingot_tensorrt_python

onnxruntime: python
	@scripts/install-onnxruntime-headers.sh
	cmake -B build
	cmake --build build -j $(JOBS) --target ingot_onnxruntime

triton: packages build/build.ninja
	cmake -B build $(if $(TRITON_HEADERS),-DINGOT_TRITON_HEADERS='$(abspath $(TRITON_HEADERS))')
	@grep -q '^INGOT_TRITON_HEADERS:.*=/' build/CMakeCache.txt || \
	  { echo "Give the folder that holds triton/core/tritonbackend.h as TRITON_HEADERS." >&2; exit 1; }
	cmake --build build -j $(JOBS) --target triton_ingot

test-triton: all triton
	@scripts/install-python-packages.sh test triton
	@scripts/install-triton-server.sh
	$(PYTHON) -m pytest tests/triton

test: venv build/python/enabled
	cmake --build build -j $(JOBS)
	ctest --preset release -j $(JOBS) --no-tests=error

sanitize: packages venv
	@scripts/install-system-packages.sh sanitize
	cmake --preset asan
	cmake --build --preset asan -j $(JOBS)
	ctest --preset asan -j $(JOBS)

demo: all
	@scripts/install-python-packages.sh demo
	$(PYTHON) examples/demo.py build/bin/ingot build/demo

install: all
	cmake --install build --strip --prefix $(PREFIX)

deb: all
	@scripts/install-system-packages.sh deb
	cpack --config build/CPackConfig.cmake -B build/dist

wheel: packages
	@scripts/install-system-packages.sh python
	@scripts/install-python-packages.sh python wheel
	@scripts/install-onnxruntime-headers.sh || echo "The wheel will have no provider for ONNX Runtime"
	rm -rf build-wheel/unbundled build/dist/ingot_*.whl
	$(PYTHON) -m pip wheel . --no-deps -w build-wheel/unbundled --config-settings build-dir=build-wheel \
	  --config-settings cmake.define.CMAKE_INCLUDE_PATH=$(CURDIR)/build/onnxruntime/include
	$(PYTHON) -m pip wheel compat/tensorrt/python --no-deps -w build-wheel/unbundled \
	  --config-settings build-dir=$(CURDIR)/build-wheel
	$(PYTHON) scripts/wheel/bundle.py build-wheel/unbundled/*.whl --into build/dist
	$(PYTHON) scripts/wheel/check.py build/dist/ingot_*.whl --glibc $(GLIBC)

test-packages: wheel venv
	$(PYTHON) -m pytest tests/packages

lint: build/python/enabled
	@scripts/install-system-packages.sh lint
	@scripts/install-python-packages.sh test demo lint
	@echo clang-format; clang-format-19 --dry-run --Werror $(call files,\.(h|c|cpp|cu|cuh|js)$$)
	$(PYTHON) scripts/check_includes.py
	$(PYTHON) -m ruff check
	$(PYTHON) -m ruff format --check
	cmake --build build -j $(JOBS)
	@# The package is read where it was built, beside the stubs of its extension module.
	$(PYTHON) -m mypy build/python/ingot build/python/tensorrt $(filter-out tests/% python/% compat/%,$(call files,\.py$$))
	@# clang-tidy cannot read GCC's precompiled headers, so it gets the compile commands without them.
	@mkdir -p build/lint
	@sed -E 's/ -Winvalid-pch -include [^ ]+//' build/compile_commands.json > build/lint/compile_commands.json
	@# Most of its time goes on the standard library, so it parses only those templates that are used.
	run-clang-tidy-19 -p build/lint -j $(JOBS) -quiet -extra-arg=-fdelayed-template-parsing \
	  -extra-arg=-Wno-delayed-template-parsing-in-cxx20 '^$(CURDIR)/(?!build/(?!.*/Unity/))'

format:
	@scripts/install-system-packages.sh lint
	@scripts/install-python-packages.sh lint
	@clang-format-19 -i $(call files,\.(h|c|cpp|cu|cuh|js)$$)
	$(PYTHON) -m ruff format

clean:
	rm -rf build build-wheel build-asan build-tsan build-fuzz build-ubuntu build-aarch64

packages:
	@scripts/install-system-packages.sh build

venv:
	@scripts/install-python-packages.sh test

build/build.ninja: | packages
	cmake --preset release

# Adds the Python package to the build, and has the virtual environment import it from there.
build/python/enabled: | build/build.ninja
	@scripts/install-system-packages.sh python
	@scripts/install-python-packages.sh python
	cmake -B build -DINGOT_BUILD_PYTHON=ON -DPython_EXECUTABLE='$(CURDIR)/$(PYTHON)'
	echo '$(CURDIR)/build/python' > "$$($(PYTHON) -c 'import site; print(site.getsitepackages()[0])')/ingot.pth"
	@touch $@
