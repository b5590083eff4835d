#!/usr/bin/env bash
# Prepares new network, mount and PID namespaces for kubelets, and runs a command in them as their first process:
#   unshare --net --mount --pid --kill-child --mount-proc bash sandbox.sh COMMAND [ARG...]
# Nothing done here shows on the machine, and every process ends with the command.
set -euo pipefail
[ $$ = 1 ] || { echo 'sandbox.sh must be the first process of a new PID namespace' >&2; exit 2; }

mount -t tmpfs tmpfs /run
scratch=/run/umbra-e2e
mkdir "$scratch"

# Kubelets and containerd write under these, whatever their settings say.
for folder in /var/lib /var/log; do
  layer=$scratch/$(basename "$folder")
  mkdir -p "$layer/changes" "$layer/work"
  mount -t overlay overlay -o "lowerdir=$folder,upperdir=$layer/changes,workdir=$layer/work" "$folder"
done
mkdir -p /var/lib/kubelet
mount -t tmpfs tmpfs /var/lib/kubelet

# A kubelet insists on these values, and they belong to the whole machine. It gets files that only look like them.
pretend() {
  local file=$scratch/${1//\//.}
  echo "$2" >"$file"
  mount --bind "$file" "/proc/sys/$1"
}
pretend vm/overcommit_memory 1
pretend kernel/panic 10
pretend kernel/panic_on_oops 1
mount --make-rshared /

# A node's address may not be a loopback one.
ip -batch - <<'COMMANDS'
link set lo up
link add node type veth peer name node-peer
address add 10.200.0.1/24 dev node
link set node up
link set node-peer up
COMMANDS

# Control groups are the one thing that would outlast the namespaces, if a test died with pods running.
delete_containers() {
  local root=/run/containerd/runc/k8s.io
  [ -d $root ] || return 0
  kill -KILL -1 2>/dev/null || true
  runc --root $root list --quiet | xargs --no-run-if-empty --max-args 1 runc --root $root delete --force || true
}
trap delete_containers EXIT
trap 'exit 130' INT TERM HUP

# In the background, because a shell takes no signal while it waits for a command in the foreground.
UMBRA_E2E_SANDBOX=$scratch "$@" <&0 &
wait $!
