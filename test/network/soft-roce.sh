#!/bin/bash
# Runs a command in a virtual machine that has an RDMA device, rxe0, and no way to the outside.
# The guest sees this machine's files read-only, and can write in $TMPDIR. Exits with the command's
# status, or with 77 if the machine cannot be started here.
set -euo pipefail

skip() {
  echo "soft-roce.sh: $1" >&2
  exit 77
}

if (($# == 0)); then
  echo "usage: soft-roce.sh COMMAND..." >&2
  exit 2
fi
PATH=$PATH:/usr/sbin:/sbin
[[ $(uname -m) == x86_64 ]] || skip "the guest runs this machine's programs; use an x86-64 one"
for need in qemu-system-x86_64:qemu-system-x86 busybox:busybox-static modprobe:kmod rdma:iproute2; do
  command -v "${need%:*}" >/dev/null || skip "${need%:*} is not installed; install ${need#*:}"
done
busybox=$(command -v busybox)
if ldd "$busybox" &>/dev/null; then skip "busybox needs libraries; install busybox-static"; fi

cache=${XDG_CACHE_HOME:-$HOME/.cache}/isomem
kernel=$cache/soft-roce-kernel
mkdir -p "$cache"
work=$(mktemp -d "$cache/run.XXXXXX")
guest=
trap '[[ -z $guest ]] || kill "$guest" 2>/dev/null; rm -rf "$work"' EXIT

# Keeps Debian's kernel and the modules that the guest needs, numbered in the order of loading.
fetch_kernel() {
  local package version module count=100
  package=$(apt-cache depends linux-image-amd64 2>/dev/null | awk '$1 == "Depends:" {print $2}') || true
  if [[ -z $package ]] || ! (cd "$work" && apt-get -qq download "$package" 2>/dev/null); then
    skip "cannot download linux-image-amd64; use Debian, and run apt-get update"
  fi
  dpkg-deb --extract "$work"/linux-image-*.deb "$work/package"
  [[ -d $work/package/lib ]] || ln -s usr/lib "$work/package/lib"
  version=$(basename "$work"/package/lib/modules/*)
  depmod --basedir "$work/package" "$version"
  mkdir -p "$work/kernel/modules"
  cp "$work/package/boot/vmlinuz-$version" "$work/kernel/vmlinuz"
  # rxe asks for crc32 only when a device is added, so it is not among its dependencies.
  while read -r module; do
    cp "$module" "$work/kernel/modules/$((count++))-${module##*/}"
  done < <(modprobe --dirname "$work/package" --set-version "$version" --show-depends --all \
    virtio_pci 9pnet_virtio 9p veth crc32_generic rdma_rxe rdma_ucm |
    awk '$1 == "insmod" && !seen[$2]++ {print $2}')
  mv -T "$work/kernel" "$kernel" 2>/dev/null || [[ -d $kernel ]] # Another run may have been first.
}
[[ -d $kernel ]] || fetch_kernel

mkdir -p "$work"/root/{bin,host}
cp "$busybox" "$work/root/bin/busybox"
cp -r "$kernel/modules" "$work/root/"

# The serial ports carry the kernel's messages, the command's output and its status.
cat >"$work/root/init" <<'END'
#!/bin/busybox sh
/bin/busybox --install -s /bin
for module in /modules/*; do insmod "$module"; done
mount -t 9p -o ro,trans=virtio,version=9p2000.L,cache=loose,msize=512000 host /host
mount -t proc proc /host/proc
mount -t sysfs sysfs /host/sys
mount -t devtmpfs devtmpfs /host/dev
mkdir /host/dev/shm
mount -t tmpfs tmpfs /host/dev/shm
ln -s /proc/self/fd /host/dev/fd
cp /job /host/dev/shm/job
chroot /host /bin/bash /dev/shm/job
poweroff -f
END
chmod +x "$work/root/init"

{
  echo 'set -e'
  printf 'export PATH=%q TMPDIR=/dev/shm\n' "$PATH"
  cat <<'END'
ulimit -l unlimited
ip link add roce0 type veth peer name roce1
ip address add 10.77.0.1/24 dev roce0
for link in lo roce0 roce1; do ip link set "$link" up; done
rdma link add rxe0 type rxe netdev roce0
# With its check of the destination, UCX 1.13 never connects over rxe.
export UCX_UD_VERBS_ETH_DGID_CHECK=n UCX_WARN_UNUSED_ENV_VARS=n
# To rxe, the default of 7 retries means for ever, so a lost peer would go unnoticed.
export UCX_RC_RETRY_COUNT=5 UCX_RC_TIMEOUT=250ms
# For its default of 1024 peers, libfabric wants a longer completion queue than rxe has.
export FI_UNIVERSE_SIZE=16
stty -F /dev/ttyS1 raw
stty -F /dev/ttyS2 raw
status=0
END
  printf 'cd %q\n' "$PWD"
  echo "env -- ${*@Q} </dev/null >/dev/ttyS1 2>&1 || status=\$?"
  # Setting a port's mode waits until its output has left.
  echo "echo \$status >/dev/ttyS2; stty -F /dev/ttyS1 raw; stty -F /dev/ttyS2 raw"
} >"$work/root/job"
(cd "$work/root" && find . | "$busybox" cpio -o -H newc 2>/dev/null) >"$work/initrd"

qemu-system-x86_64 -accel tcg -cpu max -smp 2 -m 2048 -nodefaults -display none -nic none -no-reboot \
  -kernel "$kernel/vmlinuz" -initrd "$work/initrd" -append 'console=ttyS0 quiet panic=-1' \
  -virtfs local,path=/,mount_tag=host,security_model=none,readonly=on,multidevs=remap \
  -serial "file:$work/console" -serial stdio -serial "file:$work/status" </dev/null &
guest=$!
wait "$guest" || true
guest=

if [[ ! -s $work/status ]]; then
  echo "soft-roce.sh: the guest stopped before the command ended; its console follows" >&2
  cat "$work/console" >&2
  exit 1
fi
exit "$(<"$work/status")"
