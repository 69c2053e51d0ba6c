#!/bin/sh
# Runs the warehouse suite on a real Trino coordinator and worker. Arguments go to pytest.
# Trino and its Java come from conda-forge, through micromamba, into .tools/trino (or $TRINO_PREFIX).
set -eu

prefix="${TRINO_PREFIX:-$PWD/.tools/trino}"
if [ ! -x "$prefix/bin/trino-server" ]; then
    command -v micromamba >/dev/null || { echo "Install micromamba, which fetches Trino." >&2; exit 2; }
    echo "Installing Trino into $prefix"
    micromamba create --yes --quiet --prefix "$prefix" --channel conda-forge trino-server
fi
JAVA_HOME="$prefix/lib/jvm" PATH="$prefix/lib/jvm/bin:$PATH:$prefix/bin" exec pytest -q -m trino tests/warehouse "$@"
