#!/usr/bin/env bash
# Installs a build, moves the prefix, and builds a user's program against it in every usual way.
#
#     build.sh BUILD_FOLDER OUTPUT_FOLDER [GPU_ARCHITECTURE]
set -euo pipefail
build=$(realpath "$1") out=$2 arch=${3:-90}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
rm -rf "$out" && mkdir -p "$out" && out=$(realpath "$out")

cmake --install "$build" --strip --prefix "$work/first-place" >/dev/null
mv "$work/first-place" "$out/prefix"
cp -r "$(dirname "$0")" "$work/app" && cd "$work/app"

export CPATH=$out/prefix/include LIBRARY_PATH=$out/prefix/lib PKG_CONFIG_PATH=$out/prefix/lib/pkgconfig
nvcc=(nvcc -arch="sm_$arch" -Werror all-warnings -Xlinker -s)
shared=(-shared -Xcompiler -fPIC)
read -ra from_pkg_config < <(pkg-config --cflags --libs isomem)
"${nvcc[@]}" -c from_c.c -Xcompiler -std=c99,-Wall,-Werror
"${nvcc[@]}" app.cu unit.cu from_c.o -lnvshmem_host -o "$out/plain"
"${nvcc[@]}" -rdc=true app.cu unit.cu from_c.o -L"$out/prefix/lib" -lnvshmem_host -lnvshmem_device -o "$out/rdc"
"${nvcc[@]}" -lib unit.cu -o libunit.a
"${nvcc[@]}" -rdc=true app.cu from_c.o libunit.a -lnvshmem -o "$out/mixed"
"${nvcc[@]}" "${shared[@]}" plugin.cu "${from_pkg_config[@]}" -o "$out/plain.so"
"${nvcc[@]}" "${shared[@]}" -rdc=true plugin.cu unit.cu -lnvshmem_host -o "$out/rdc.so"
"${nvcc[@]}" -DNVSHMEM_HOSTLIB_ONLY -c app.cu -o /dev/null
unset CPATH LIBRARY_PATH

cmake -S . -B cmake-build -DCMAKE_PREFIX_PATH="$out/prefix" -DCMAKE_CUDA_ARCHITECTURES="$arch" -DCMAKE_SKIP_RPATH=ON >/dev/null
cmake --build cmake-build -j2 >/dev/null
strip -o "$out/cmake" cmake-build/app
strip -o "$out/cmake.so" cmake-build/libplugin.so
