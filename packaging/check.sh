#!/usr/bin/env bash
# Builds a clone of the last commit, installs it both with `cmake --install` and as a Debian
# package, deletes the clone, and uses what was installed. The package is removed again.
set -euo pipefail
if dpkg-query -W -f '${Status}' quantloupe 2>/dev/null | grep -q 'ok installed'; then
  echo "quantloupe is installed already, and this check would remove it" >&2
  exit 1
fi
sudo=()
[ "$(id -u)" = 0 ] || sudo=(sudo)
work=$(mktemp -d)
trap 'rm -rf "$work"; "${sudo[@]}" dpkg --purge quantloupe >/dev/null 2>&1' EXIT

git clone --quiet "$(dirname "$0")/.." "$work/clone"
cd "$work"
# With the flags of `./dev test`, ccache has most objects already.
cmake -S clone -B clone/build -G Ninja -DBUILD_TESTING=OFF -DQUANTLOUPE_WERROR=ON --log-level=WARNING
clone/dev package
cmake --install clone/build --prefix "$work/a prefix" >/dev/null
mv clone/build/quantloupe_*.deb package.deb
rm -rf clone
"${sudo[@]}" apt-get install -y -qq --no-install-recommends ./package.deb >/dev/null

for prefix in "$work/a prefix" /usr; do
  example=$prefix/share/quantloupe/example/digits
  rm -f int8.tflite graph.png
  "$prefix/bin/quantloupe-cli" quantize "$example.tflite" --recipe static_wi8_ai8 \
    --data "$example.npz" -o int8.tflite
  "$prefix/bin/quantloupe-cli" compare "$example.tflite" int8.tflite --data "$example.npz" --json |
    python3 -c 'import json, sys; assert json.load(sys.stdin)["agreement"] > 0.97'
  HOME=$work "$prefix/bin/quantloupe" --example --export-graph graph.png
  file graph.png | grep 'PNG image' >/dev/null
  desktop-file-validate "$prefix/share/applications/quantloupe.desktop"
  test -s "$prefix/share/icons/hicolor/scalable/apps/quantloupe.svg"
  zgrep -F '\-\-recipe TEXT' "$prefix/share/man/man1/quantloupe-cli.1.gz" >/dev/null
  echo "Installed in $prefix, it quantizes the example."
done
grep -qF 'application/x-tflite:*.tflite' /usr/share/mime/globs
grep -q '^application/x-quantloupe-project=.*quantloupe.desktop' /usr/share/applications/mimeinfo.cache
echo "The desktop knows its file types."
