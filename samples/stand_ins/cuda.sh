#!/usr/bin/env bash
# Builds the stand-in driver and runtime in the current folder: libcuda.so.1, libcudart.so.13 and cudart_static.o.
set -eu
sources=$(dirname "$0")
compile=("${COMPILER:-g++}" -std=c++20 -O2 -fPIC -pthread)
"${compile[@]}" -shared -s "$sources/driver.cpp" -o libcuda.so.1 -Wl,-soname,libcuda.so.1,-Bsymbolic
"${compile[@]}" -c "$sources/runtime.cpp" -o cudart_static.o
"${compile[@]}" -shared -s cudart_static.o -o libcudart.so.13 "-Wl,-soname,libcudart.so.13,-rpath,\$ORIGIN"
