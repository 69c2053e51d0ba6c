#!/bin/sh
# Installs the system packages that are missing.
#   system-packages.sh run    what the PDF renderer needs, with fonts for Chinese, Japanese and Korean too
#   system-packages.sh test   also the database servers and the browser that the tests use
set -eu

debian="libpango-1.0-0 libpangoft2-1.0-0 libharfbuzz-subset0 fontconfig fonts-inter fonts-dejavu-core fonts-noto-cjk"
if [ "$1" = test ]; then
    debian="$debian chromium postgresql mariadb-server"
fi

if command -v apt-get >/dev/null; then
    missing=""
    for package in $debian; do
        dpkg-query -W -f '${Status}' "$package" 2>/dev/null | grep -q "ok installed" || missing="$missing $package"
    done
    [ -n "$missing" ] || exit 0
    echo "Installing system packages:$missing"
    as_root=""
    [ "$(id -u)" = 0 ] || as_root=sudo
    $as_root apt-get update -qq
    # shellcheck disable=SC2086
    $as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $missing
elif command -v brew >/dev/null; then
    brew list pango >/dev/null 2>&1 || { echo "Installing Pango with Homebrew"; brew install pango; }
else
    echo "PDF reports need Pango, HarfBuzz and a font. If they are missing, install them with your package manager."
fi
