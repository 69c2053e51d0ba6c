#!/bin/sh
# Installs the built wheel, and the committed tree by its git URL, and runs the demo from each outside the checkout.
set -eu

uv=$(command -v "$1")
uv=$(cd "$(dirname "$uv")" && pwd)/uv
checkout=$(pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

"$uv" build --quiet --wheel --out-dir "$scratch"
cd "$scratch"
for source in "$scratch"/daybreak-*.whl "git+file://$checkout"; do
    echo "Installing $source"
    "$uv" venv --quiet --clear venv
    "$uv" pip install --quiet --python venv "$source"
    venv/bin/daybreak demo
    venv/bin/daybreak init starter
done
