#!/usr/bin/env bash
# Usage: cute_test.sh CUTE_HEADERS CUDA_HEADERS. Builds and runs cute_layouts.cpp, if both are there.
set -euo pipefail
[[ -f $1/cute/tensor.hpp && -f $2/cuda_runtime_api.h ]] || exit 77
program=$(mktemp)
trap 'rm -f "$program"' EXIT
g++ -std=c++17 -isystem "$1" -isystem "$2" -isystem "$2/cccl" "$(dirname "$0")/cute_layouts.cpp" -o "$program"
"$program"
