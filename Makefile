# A front for CMake that also sets up the machine. Any target works on a fresh Debian 12 or Ubuntu 24.04.
PYTHON := build/venv/bin/python
JOBS ?= $(shell nproc)

# The tracked and new files that match the patterns; outside a Git checkout, all but the build folders'.
files = $(shell { git ls-files --cached --others --exclude-standard || find * -type f -not -path 'build*'; } 2>/dev/null \
                | grep -E '$(1)' | xargs -r ls -d 2>/dev/null)

.PHONY: all test demo lint format clean packages venv
.NOTPARALLEL:

all: packages build/build.ninja
	cmake --build build -j $(JOBS) --target ingot_command trtexec

test: venv build/build.ninja
	cmake --build build -j $(JOBS)
	ctest --preset release -j $(JOBS) --no-tests=error

demo: all
	@scripts/install-python-packages.sh demo
	$(PYTHON) examples/demo.py build/bin/ingot build/demo

lint: build/build.ninja
	@scripts/install-system-packages.sh lint
	@scripts/install-python-packages.sh test demo lint
	@echo clang-format; clang-format-19 --dry-run --Werror $(call files,\.(h|cpp|cu|cuh)$$)
	$(PYTHON) -m ruff check
	$(PYTHON) -m ruff format --check
	$(PYTHON) -m mypy $(filter-out tests/%,$(call files,\.py$$))
	cmake --build build -j $(JOBS)
	@# clang-tidy cannot read GCC's precompiled headers, so it gets the compile commands without them.
	@mkdir -p build/lint
	@sed -E 's/ -Winvalid-pch -include [^ ]+//' build/compile_commands.json > build/lint/compile_commands.json
	run-clang-tidy-19 -p build/lint -j $(JOBS) -quiet '^$(CURDIR)/(?!build/)'

format:
	@scripts/install-system-packages.sh lint
	@scripts/install-python-packages.sh lint
	@clang-format-19 -i $(call files,\.(h|cpp|cu|cuh)$$)
	$(PYTHON) -m ruff format

clean:
	rm -rf build

packages:
	@scripts/install-system-packages.sh build

venv:
	@scripts/install-python-packages.sh test

build/build.ninja: | packages
	cmake --preset release $(if $(shell command -v ccache),-DCMAKE_CXX_COMPILER_LAUNCHER=ccache)
