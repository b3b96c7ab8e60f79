#!/usr/bin/env bash
# Prints the manual page. Its commands and options are those that the given quantloupe-cli lists.
set -euo pipefail
cli=$1

# Turns --help into roff: its first line, then an entry for each argument and option.
entries() {
  sed 's/\\/\\e/g; s/-/\\-/g' | awk '
    NR == 1 { print $0 "."; next }
    /^  \\-h,/ || !/^  / { next }
    /^   / { sub(/^ +/, ""); print "\\&" $0; next }
    {
      term = substr($0, 3); text = ""
      if (match(term, /   *[^ ]/)) {
        text = substr(term, RSTART + RLENGTH - 1); term = substr(term, 1, RSTART - 1)
      }
      gsub(/TEXT:|:INT in \[[^]]*\]| \.\.\./, "", term); sub(/ REQUIRED/, " (required)", term)
      if (term ~ /\{/) gsub(/,/, ", ", term)
      print ".TP\n\\fB" term "\\fR"
      if (text != "") print "\\&" text
    }'
}

sed "s/@VERSION@/$("$cli" --version)/; /^@COMMANDS@/,\$d" "$(dirname "$0")/quantloupe.1.in"
for command in $("$cli" --help | sed -n '/^Subcommands:/,$s/^  \([a-z]*\) .*/\1/p'); do
  echo ".SS $command"
  "$cli" "$command" --help | entries
done
sed '1,/^@COMMANDS@/d' "$(dirname "$0")/quantloupe.1.in"
