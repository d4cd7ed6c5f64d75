#!/usr/bin/env bash
# Runs the tests of collectives under each algorithm, on 1, 2, 3, 5 and 8 PEs, or those in PES.
#
#     every_algorithm.sh BIN_FOLDER [--cpu]
set -euo pipefail
settings=("ISOMEM_COLLECTIVES=packets,3" "ISOMEM_COLLECTIVES=two-shot-packets"
  "ISOMEM_COLLECTIVES=direct,5 ISOMEM_COPY_ENGINES=1" "ISOMEM_COLLECTIVES=direct")
# Only the CPU backend is sure to have multicast. A GPU that has it uses it by default.
[ "${2:-}" != --cpu ] || settings+=("ISOMEM_COLLECTIVES=multicast,2" "ISOMEM_COLLECTIVES=one-shot-multicast")

for setting in "${settings[@]}"; do
  for pes in ${PES:-1 2 3 5 8}; do
    # shellcheck disable=SC2086
    output=$(env $setting timeout 100 "$1/isomem-run" -n $pes "${@:2}" "$1/api-tests" --abort '[algorithm]' 2>&1) ||
      { echo "$setting on $pes PEs failed:" "$output" && exit 1; }
  done
  echo "$setting: passed"
done
