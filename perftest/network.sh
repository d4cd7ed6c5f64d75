#!/usr/bin/env bash
# The network's figures over TCP on loopback, beside the libraries' own.
#
#     perftest/network.sh BIN_FOLDER [--cpu]
set -euo pipefail
bin=$(realpath "$1") suites=$(dirname "$0")/suites
export UCX_TLS=tcp NVSHMEM_LIBFABRIC_PROVIDER=tcp
job() { echo "-- $1" && NVSHMEM_DISABLE_P2P=1 "$bin/isomem-run" "${@:2}"; }

for transport in ucx libfabric; do
  export NVSHMEM_REMOTE_TRANSPORT=$transport
  "$bin/bare-transport" $transport
  job "CPU backend" -n 2 --cpu "$bin/perftest" --suite "$suites/network-host.txt"
  job "CPU backend, 4 PEs" -n 4 --cpu "$bin/perftest" allreduce --scope host --bytes 64,32M
  [ "${2:-}" = --cpu ] || job GPU -n 2 "$bin/perftest" --suite "$suites/network-kernel.txt"
done
if [ -x "$bin/mpi-allreduce" ]; then
  mpirun --allow-run-as-root --oversubscribe --mca pml ob1 --mca btl self,tcp --mca btl_tcp_if_include lo \
    --mca oob_tcp_if_include lo -n 4 "$bin/mpi-allreduce"
fi
[ "${2:-}" != --cpu ] || exit 0

UNRULY_WRAPS=$bin/../lib/isomem/ucx.so UNRULY_DROP=1 NVSHMEM_REMOTE_TRANSPORT=unruly \
  job "a transport that drops everything" -n 2 "$bin/proxy-rate"
for islands in aaa aab; do
  echo "-- PEs 0 and 1 of the islands $islands"
  # shellcheck disable=SC2016
  "$bin/isomem-run" -n 3 bash -c 'ISOMEM_CLIQUE=${0:ISOMEM_RANK:1} exec "$@"' $islands \
    "$bin/perftest" --suite "$suites/beside-a-network.txt"
done
