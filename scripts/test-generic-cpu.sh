#!/usr/bin/env bash
# Runs the engine's tests compiled for the plainest processor of this architecture, with NumPy's optional vector code
# off as well. The sweep's test then also compares its forecasts with those of the build for this processor.
set -euo pipefail
cd "$(dirname "$0")/.."

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
python -m tests.support.sweep "$work/native.npz"

vector_code=$(python -c 'from numpy._core._multiarray_umath import __cpu_dispatch__ as names; print(*names)')
case $(uname -m) in
    x86_64 | amd64) cpu=x86-64 ;;
    *) cpu=generic ;;
esac
NUMBA_CPU_NAME=$cpu NUMBA_CPU_FEATURES='' NUMBA_CACHE_DIR="$work/cache" NPY_DISABLE_CPU_FEATURES=$vector_code \
    OTHER_BUILD="$work/native.npz" pytest -q tests/forecast/engine
