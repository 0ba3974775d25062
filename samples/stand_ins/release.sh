#!/usr/bin/env bash
# Usage: release.sh FOLDER VERSION LAYOUT. Builds one release of the stand-in cuBLAS, with the real one's file names.
set -eu
folder=$1 version=$2 major=${2%%.*}
compile=("${COMPILER:-g++}" -O2 -shared -fPIC -s "-DRELEASE=$3" "$(dirname "$0")/cublas.cpp")
mkdir -p "$folder"
"${compile[@]}" -DLT -o "$folder/libcublasLt.so.$version" "-Wl,-soname,libcublasLt.so.$major"
"${compile[@]}" -o "$folder/libcublas.so.$version" "-Wl,-soname,libcublas.so.$major" \
  "$folder/libcublasLt.so.$version" "-Wl,--enable-new-dtags,-rpath,\$ORIGIN"
for name in libcublas libcublasLt; do ln -sf "$name.so.$version" "$folder/$name.so.$major"; done
