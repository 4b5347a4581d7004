#!/usr/bin/env bash
# Builds a wheel and a tarball in dist/ that run on glibc 2.17 and later: release.sh [PYTHON...]
# There is one wheel for each Python. It needs micromamba, for conda-forge's compiler and its old C library.
set -euo pipefail
cd "$(dirname "$0")/.."

work=${INGOT_RELEASE_DIR:-$PWD/build-release}
machine=$(uname -m)
platform=linux-${machine/x86_64/64}
[[ -d $work/toolchain ]] ||
  micromamba create --quiet --yes --prefix "$work/toolchain" --channel conda-forge "gxx_$platform=12" "sysroot_$platform=2.17"
[[ -x $work/tools/bin/auditwheel ]] || { python3 -m venv "$work/tools" && "$work/tools/bin/pip" install --quiet auditwheel patchelf; }

export PATH=$work/tools/bin:$PATH
export CC=$work/toolchain/bin/$machine-conda-linux-gnu-gcc CXX=$work/toolchain/bin/$machine-conda-linux-gnu-g++
# The system's header-only libraries serve, but its C library's headers must come last.
export CFLAGS="-idirafter /usr/include" CXXFLAGS="-idirafter /usr/include"
# So do its static zlib, libjpeg and libpng. One of libjpeg's headers is in the folder of the architecture.
CMAKE_LIBRARY_PATH=$(dirname "$(cc -print-file-name=libz.a)")
CXXFLAGS+=" -idirafter /usr/include/$(cc -print-multiarch)"
export CMAKE_LIBRARY_PATH

mkdir -p dist
for python in "${@:-python3}"; do
  rm -rf "$work/wheel"
  SKBUILD_BUILD_DIR=$work/build SKBUILD_BUILD_TARGETS=all "$python" -m pip wheel --no-deps --wheel-dir "$work/wheel" .
  # This refuses a wheel that needs a newer symbol.
  auditwheel repair --plat "manylinux_2_17_$machine" --only-plat --wheel-dir dist "$work"/wheel/*.whl
done

# The same objects make the tarball.
cpack --config "$work/build/CPackConfig.cmake" -G TGZ -B "$work/tarball"
cp "$work"/tarball/*.tar.gz dist/
ls -l dist
