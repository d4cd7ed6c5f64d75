#!/usr/bin/env bash
# Runs a command on the head of a cluster that is made of namespaces, and that nothing outside can
# reach. Slurm runs its two nodes, a and b. In the command, `on a PROGRAM` runs a program on a node.
set -euo pipefail
if [ -z "${TEST_CLUSTER:-}" ]; then
  if ((EUID != 0)) || ! unshare --net --mount --uts --pid --fork true; then
    echo "Skipped: Slurm and the cluster's namespaces need root."
    exit 77
  fi
  # Every process of the cluster ends with the first in its PID namespace.
  TEST_CLUSTER=1 exec unshare --net --mount --uts --pid --fork --kill-child --mount-proc "$0" "$@"
fi

mount -t tmpfs none /run
mount -t tmpfs none /dev/shm
mkdir -p /run/cluster/{state,tmp,spool-a,spool-b} && cd /run/cluster
export SLURM_CONF=$PWD/slurm.conf TMPDIR=$PWD/tmp PATH=$PWD:$PATH:/usr/sbin
hostname head
printf '%s\n' '127.0.0.1 localhost' '10.77.0.1 head' '10.77.0.2 a' '10.77.0.3 b' >hosts
mount --bind hosts /etc/hosts
cat >on <<'END'
#!/bin/sh
exec nsenter --net=/run/netns/"$1" unshare --uts --mount \
  sh -c 'hostname "$0" && mount -t tmpfs none "$TMPDIR" && exec "$@"' "$@"
END
chmod +x on

ip link set lo up
ip link add hub up type bridge
ip address add 10.77.0.1/24 dev hub
for node in a b; do
  number=$((${number:-1} + 1))
  ip netns add $node
  # Each node has a container bridge too, which is listed first and leads nowhere.
  ip -n $node link add docker0 up type bridge
  ip link add to-$node up master hub type veth peer eth0 netns $node
  ip -n $node -batch - <<END
link set lo up
link add inside up master docker0 type veth peer container
link set container up
address add 172.17.0.1/16 dev docker0
address add 10.77.0.$number/24 dev eth0
address add fd77::$number/64 dev eth0 nodad
link set eth0 up
END
done

cat >slurm.conf <<END
ClusterName=test
SlurmctldHost=head
SlurmUser=root
AuthInfo=socket=$PWD/munge
StateSaveLocation=$PWD/state
SlurmdSpoolDir=$PWD/spool-%n
TmpFS=$TMPDIR
SlurmdPidFile=$PWD/%n.pid
SlurmdParameters=config_overrides
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
MpiDefault=none
MailProg=/bin/true
KillOnBadExit=1
KillWait=2
GresTypes=gpu
NodeName=a,b CPUs=8 Gres=gpu:8
PartitionName=all Nodes=a,b Default=YES
END
touch gpu{0..7} && echo "Name=gpu File=$PWD/gpu[0-7]" >gres.conf  # Only to be counted.
mungekey --create --keyfile munge.key
munged --key-file "$PWD/munge.key" --socket "$PWD/munge" --pid-file "$PWD/munge.pid" \
  --seed-file "$PWD/munge.seed" --log-file "$PWD/munge.log"
slurmctld -D &>>slurm.log &
for node in a b; do on $node slurmd -D &>>slurm.log & done
# shellcheck disable=SC2016
if ! timeout 30 sh -c 'until [ "$(sinfo -ho %t)" = idle ]; do sleep .1; done'; then
  echo "Slurm did not start:" && cat slurm.log && exit 1
fi
"$@"
