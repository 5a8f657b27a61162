#!/usr/bin/env bash
# Usage: bundle_test.sh BUILD. The GPU bundle runs from an empty folder, on its own libraries.
set -euo pipefail
built=$(realpath "$1")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

fail() {
  echo "FAILED: $*" >&2
  exit 1
}

"$(dirname "$0")/../../scripts/gpu-bundle" --build "$built" "$scratch/bundle.tar"
cd "$scratch"
tar xf bundle.tar

for program in weft-gpu/bin/*; do
  outside=$(WEFT_UNDER=ldd "$program" | grep '=>' | grep -v "=> $scratch/" |
    grep -Ev 'lib(c|m|dl|rt|pthread|stdc\+\+|gcc_s)\.so' || true)
  [[ -z $outside ]] || fail "$program loads libraries from outside the bundle: $outside"
done

status=0
said=$(CUDA_VISIBLE_DEVICES='' weft-gpu/run 2>&1) || status=$?
[[ $status == 77 && $said == 'There is no GPU'* ]] || fail "with no GPU, status $status: $said"

# NVRTC and cuBLAS are where pip would put them.
packages=$scratch/venv/lib/python3.12/site-packages/nvidia
mkdir -p "$packages/cu13" driver
ln -s "$built/lib/emulated-cuda" "$packages/cu13/lib"
ln -s "$built/lib/emulated-cuda/libcuda.so.1" driver
said=$(LD_LIBRARY_PATH=$scratch/driver CUDA_HOME=$packages weft-gpu/run --sample 1 --workloads '^tiny_call$' \
  cases bench scaling 2>&1) || fail "on the emulated device: $said"
[[ $said == *'not a GPU'*tiny_call*agrees*'1 core ms'*tiny_call*x* ]] || fail "on the emulated device: $said"
