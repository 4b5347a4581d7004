# Short names for the usual jobs. Each first installs what it needs; the build itself is CMake's.
#
#   make        build/bin/ingot and build/lib/libingot.so
#   make demo   build an engine from a small trained model, and run it on real samples
#   make test   run every test, those for the GPU too where there is one
#   make lint   check formatting, clang-tidy, ruff and mypy; FILES="..." narrows it
#
#   make serve          serve the example with Triton, on loopback
#   make test-triton    test the back end in that server
#   make windows        build-windows/bin/ingot.exe and ingot.dll, with MinGW-w64
#   make test-windows   test those under Wine
#   make test-arm       test the CPU's kernels for Arm, under QEMU
#   make release        a wheel and a tarball in dist/, for glibc 2.17 and later
#   make test-packages  those two, pip from git and FetchContent: three more builds of everything

JOBS ?= $(shell nproc)
PYTHON := .venv/bin/python
TRITON := build/triton-wheel/pytriton/tritonserver/bin/tritonserver
MAKEFLAGS += --no-print-directory

# CMake reads these when it first configures a folder.
ifneq ($(shell command -v ninja),)
export CMAKE_GENERATOR ?= Ninja
endif
ifneq ($(shell command -v ccache),)
export CMAKE_CXX_COMPILER_LAUNCHER ?= ccache
endif

configure = cmake --preset release --log-level=WARNING -DINGOT_TESTS=$(1) > /dev/null
compile = cmake --build --preset release --parallel $(JOBS)

.PHONY: all demo test lint serve test-triton windows test-windows test-arm release test-packages clean
.NOTPARALLEL:

all:
	@scripts/setup.sh build
	@$(call configure,OFF)
	@$(compile)

demo: all
	build/bin/ingot build examples/digits/digits.onnx -o build/digits.engine
	build/bin/classify_digits build/digits.engine examples/digits/samples.csv

test:
	@scripts/setup.sh test
	@$(call configure,ON)
	@$(compile)
	@$(PYTHON) tests/run.py --jobs $(JOBS)

lint:
	@scripts/setup.sh lint
	@$(call configure,ON)
	@$(PYTHON) scripts/lint.py --jobs $(JOBS) $(FILES)

serve: all
	@scripts/setup.sh triton
	$(TRITON) --model-repository=examples/triton/models --backend-directory=build/lib/triton \
		--http-address=127.0.0.1 --grpc-address=127.0.0.1 --metrics-address=127.0.0.1

test-triton: all
	@scripts/setup.sh test-triton
	@INGOT_TRITON_SERVER=$(CURDIR)/$(TRITON) PYTHONPATH=$(CURDIR)/build/triton-client \
		$(PYTHON) -m pytest tests/integrations/test_triton_*.py

windows:
	@scripts/setup.sh windows
	@cmake --preset windows --log-level=WARNING > /dev/null
	@cmake --build --preset windows --parallel $(JOBS)

test-windows: all windows
	@scripts/setup.sh test-windows
	@cmake --preset windows --log-level=WARNING > /dev/null
	@cmake --build --preset windows --parallel $(JOBS) --target devices_tests windows_client
	@INGOT_WINDOWS_BUILD_DIR=build-windows $(PYTHON) -m pytest tests/windows

# QEMU cannot start threads after a fork.
test-arm:
	@scripts/setup.sh test-arm
	@cmake --preset arm --log-level=WARNING > /dev/null
	@cmake --build --preset arm --parallel $(JOBS)
	@GTEST_FILTER='-*AfterAFork' ctest --test-dir build-arm --tests-regex '^(cpu|devices)$$' --parallel $(JOBS) \
		--output-on-failure

release:
	@scripts/setup.sh build
	@scripts/release.sh

test-packages: release
	@scripts/setup.sh test
	@INGOT_RELEASE_DIR=$(CURDIR)/build-release $(PYTHON) -m pytest tests/packages

clean:
	rm -rf build build-windows build-arm build-release
