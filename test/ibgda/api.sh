#!/usr/bin/env bash
# Runs API tests over IBGDA, against the software NIC, and shows that the NIC carried them.
#
#     api.sh BIN_FOLDER PROGRAM [--cpu]
set -euo pipefail
bin=$1 program=$2 backend=("${@:3}")

# Each letter is a PE, and PEs with the same one map each other.
check() {
  local islands=$1 tests=$2 started=$SECONDS output
  # shellcheck disable=SC2016
  if ! output=$(env NVSHMEM_IB_ENABLE_IBGDA=1 NVSHMEM_BOOTSTRAP_UID_SOCK_IFNAME=lo SOFT_NIC_REPORT=1 "${@:3}" \
    timeout "${REACH_TIMEOUT:-200}" "$bin/isomem-run" -n ${#islands} "${backend[@]}" \
    bash -c 'ISOMEM_CLIQUE=${0:ISOMEM_RANK:1} LD_PRELOAD=$1 exec "${@:2}"' "$islands" \
    "$bin/../doubles/soft_nic.so" "$bin/$program" --abort -d yes "$tests" 2>&1) ||
    ! grep -q 'passed its self-check' <<<"$output" || ! grep -qE '[0-9]{4} (inline writes|atomics)' <<<"$output"; then
    echo "$* failed:" && tail -n 60 <<<"$output" && exit 1
  fi
  echo "$*: passed in $((SECONDS - started)) s"
  grep '^soft NIC' <<<"$output"
}

# A queue pair keeps its order, and a host thread has only one to each PE.
everything='~[slow]~[mapped]'
((${#backend[@]} == 0)) || everything+='~[gpu]~a ping*'
check ab "$everything"
check aba '[crowd],[queue pair],atomics of*,floating*,a team*,barriers between*' \
  NVSHMEM_QP_DEPTH=8 SOFT_NIC_SEED=1 SOFT_NIC_ROCE=1 NVSHMEM_IBGDA_NIC_HANDLER=cpu
