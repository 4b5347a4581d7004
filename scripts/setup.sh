#!/usr/bin/env bash
# Installs what is missing for one job: setup.sh build|test|lint|triton|test-triton|windows|test-windows|test-arm.
# Only system packages need root; the rest goes into .venv/ and build/.
set -euo pipefail
cd "$(dirname "$0")/.."

job=${1:-build}
missing=()

has() { command -v "$1" > /dev/null; }
need_program() { has "$1" || missing+=("$2"); }
need_header() { [[ -e /usr/include/$1 || -e /usr/local/include/$1 ]] || missing+=("$2"); }

has_nvrtc() {
  [[ -n ${INGOT_NVRTC:-} ]] && return
  local folder
  for folder in build/lib/nvrtc {"${CUDA_HOME:-/usr/local/cuda}","${CUDA_PATH:-/opt/cuda}",/usr/local/cuda*}/lib64 \
    "${CONDA_PREFIX:-/usr}/lib" /usr/lib/*-linux-gnu; do
    compgen -G "$folder/libnvrtc.so*" > /dev/null && return
  done
  return 1
}

find_missing_packages() {
  need_program c++ g++
  need_program cmake cmake
  need_header fmt/core.h libfmt-dev
  need_header xxhash.h libxxhash-dev
  need_header protozero/pbf_reader.hpp libprotozero-dev
  need_header hwy/highway.h libhwy-dev
  need_header CLI/CLI.hpp libcli11-dev
  need_header nlohmann/json.hpp nlohmann-json3-dev
  need_header utf8/checked.h libutfcpp-dev
  need_header zlib.h zlib1g-dev
  if [[ $job == windows ]]; then
    need_program x86_64-w64-mingw32-g++-posix g++-mingw-w64-x86-64-posix
    need_program llvm-dlltool llvm
    [[ -e /usr/x86_64-w64-mingw32/lib/libz.a ]] || missing+=(libz-mingw-w64-dev)
    return
  fi
  need_header jpeglib.h libjpeg-dev
  need_header png.h libpng-dev
  [[ $job != test ]] || need_program mcs mono-mcs
  [[ $job != test-windows ]] || has wine || missing+=(wine wine64)
  if [[ $job == test-arm ]]; then
    need_program aarch64-linux-gnu-g++ g++-aarch64-linux-gnu
    need_program qemu-aarch64 qemu-user
    need_program git git
  fi
  if [[ $job != build && $job != *triton ]]; then
    need_header gtest/gtest.h libgtest-dev
    need_header gmock/gmock.h libgmock-dev
    [[ -e $(python3 -c 'import sysconfig; print(sysconfig.get_path("include"))' 2> /dev/null)/Python.h ]] ||
      missing+=(python3-dev)
  fi
  if [[ $job == lint ]]; then
    need_program git git
    need_program clang-format-19 clang-format-19
    need_program clang-tidy-19 clang-tidy-19
  fi
  if [[ $job != build ]] || ! has_nvrtc; then
    python3 -c 'import ensurepip' 2> /dev/null || missing+=(python3-venv)
  fi
}

install_packages() {
  if ! has apt-get; then
    echo "This is not Debian or Ubuntu, so nothing is installed. These seem to be missing: ${missing[*]}" >&2
    echo "Going on: CMake downloads the libraries that it does not find." >&2
    return
  fi
  local as_root=()
  if ((EUID != 0)); then
    as_root=(sudo)
    if ! has sudo || ! { sudo -n true 2> /dev/null || { [[ -t 0 ]] && sudo -v; }; }; then
      echo "Some system packages are missing. Ask an administrator to run this, then try again:" >&2
      echo "  sudo apt-get update && sudo apt-get install -y ${missing[*]}" >&2
      exit 1
    fi
  fi
  echo "Installing ${missing[*]}" >&2
  # One unreachable source fails the update, though the packages may well come from another.
  "${as_root[@]}" apt-get update -qq || true
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}"
}

pip_install() {
  { [[ -x .venv/bin/pip ]] || python3 -m venv .venv; } &&
    .venv/bin/python -m pip install --quiet --disable-pip-version-check "$@"
}

# CUDA 12's NVRTC serves more drivers and GPUs than 13's. libingot looks for it in nvrtc/ beside itself.
install_nvrtc() {
  echo "Installing NVRTC from NVIDIA's pip wheel into build/" >&2
  if pip_install --upgrade --no-deps --only-binary :all: --target build/nvrtc-wheel nvidia-cuda-nvrtc-cu12; then
    mkdir -p build/lib
    ln -sfn ../nvrtc-wheel/nvidia/cuda_nvrtc/lib build/lib/nvrtc
  else
    echo "NVRTC could not be installed. Ingot will work on the CPU, but cannot build GPU engines." >&2
  fi
}

# NVIDIA's PyTriton wheel holds a whole server, which needs glibc 2.35.
install_triton() {
  local server=build/triton-wheel/pytriton/tritonserver/bin/tritonserver
  [[ -x $server ]] && return
  echo "Installing the Triton server from NVIDIA's pip wheel into build/" >&2
  pip_install --upgrade --no-deps --only-binary :all: --target build/triton-wheel nvidia-pytriton==0.7.0
  chmod +x $server
}

# The client has a folder of its own, since it pins other versions of gRPC and protobuf than .venv has.
install_triton_client() {
  [[ -d build/triton-client/tritonclient ]] ||
    pip_install --upgrade --no-warn-conflicts --target build/triton-client 'tritonclient[grpc,http]'
}

# A copy of the list inside .venv shows that it has been installed.
install_requirements() {
  local installed=.venv/${1//\//-}
  cmp -s "$1" "$installed" && return
  echo "Installing the Python packages of $1 into .venv/" >&2
  pip_install -r "$1"
  cp "$1" "$installed"
}

find_missing_packages
((${#missing[@]} == 0)) || install_packages
[[ $job != windows ]] || exit 0
[[ $job == lint ]] || has_nvrtc || install_nvrtc
[[ $job != *triton ]] || install_triton
[[ $job != test-triton ]] || install_triton_client
[[ $job == build || $job == triton ]] || install_requirements tests/requirements.txt
[[ $job != lint ]] || install_requirements scripts/lint-requirements.txt
