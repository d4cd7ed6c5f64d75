#!/usr/bin/env bash
# Runs what build.sh built, each program with all the shared libraries.
#
#     run.sh OUTPUT_FOLDER [--cpu]
set -euo pipefail
out=$(realpath "$1")
for program in plain rdc mixed cmake; do
  LD_LIBRARY_PATH=$out/prefix/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH} timeout 60 \
    "$out/prefix/bin/isomem-run" -n 2 "${@:2}" "$out/$program" "$out"/{plain,rdc,cmake}.so
  echo "$program: passed"
done
