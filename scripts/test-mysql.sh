#!/bin/sh
# Runs the warehouse suite on a real MySQL 8.4 server. Arguments go to pytest.
# MySQL comes from conda-forge, through micromamba, into .tools/mysql (or $MYSQL_PREFIX).
set -eu

prefix="${MYSQL_PREFIX:-$PWD/.tools/mysql}"
if [ ! -x "$prefix/bin/mysqld" ]; then
    command -v micromamba >/dev/null || { echo "Install micromamba, which fetches MySQL." >&2; exit 2; }
    echo "Installing MySQL into $prefix"
    micromamba create --yes --quiet --prefix "$prefix" --channel conda-forge 'mysql-server=8.4'
fi
MYSQLD="$prefix/bin/mysqld" exec pytest -q -m mysql "$@"
