#!/usr/bin/env bash
# Runs a command beside a real Kubernetes of one node, in namespaces that have no route out and end with it.
#   e2e/cluster/run.sh COMMAND [ARG...]
# It needs root, Debian 12 and micromamba, and fetches 770 MB the first time. The command gets
#   TASKWARDEN_TEST_KUBECONFIG   an administrator's settings, for the kubectl at the front of PATH
#   TMPDIR                       a folder that every pod has too, at the same path
#   import-image NAME FOLDER     which makes an image of a folder
# Pods get no cgroups, so resource limits are only scheduled by and not enforced.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
kube=${TASKWARDEN_TEST_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/taskwarden-test}/kube

fetch() {
  mkdir -p "$kube" && cd "$kube"
  [[ -x conda/bin/kubelet ]] ||
    micromamba create -y -q -p "$kube/conda" --override-channels -c conda-forge kubernetes-{client,node,server}=1.34.3
  [[ -x deb/usr/sbin/runc ]] && return 0
  apt-get -qq download busybox-static containerd containernetworking-plugins etcd-server runc
  for deb in ./*.deb; do dpkg -x "$deb" deb && rm "$deb"; done
}

if [[ -z ${CLUSTER_INSIDE:-} ]]; then
  (($#)) || { echo "usage: $0 COMMAND [ARG...]" >&2 && exit 2; }
  (fetch) >&2
  scratch=$(mktemp -d)
  trap 'rmdir "$scratch"' EXIT
  CLUSTER_INSIDE=1 TMPDIR=$scratch setpriv --pdeathsig KILL \
    unshare --pid --mount --net --ipc --uts --kill-child --mount-proc "$0" "$@"
  exit
fi

# From here on this is the first process of its namespaces, and the kernel ends all others with it.
for folder in /run /var/lib /var/log "$TMPDIR"; do mount -t tmpfs -o mode=755 none "$folder"; done
work=/run/cluster node=10.77.0.1
mkdir -p $work/{bin,cni,settings,pause/bin}
export PATH=$work/bin:$kube/conda/bin:$kube/deb/usr/bin:$PATH TASKWARDEN_TEST_KUBECONFIG=$work/admin.json
admin() { kubectl --kubeconfig "$TASKWARDEN_TEST_KUBECONFIG" --cache-dir $work/cache "$@"; }

# A kubelet writes these for the whole machine unless it finds them so. It is shown files of ours in their place.
shadow() { echo "$2" >"$work/settings/${1##*/}" && mount --bind "$work/settings/${1##*/}" "$1"; }
shadow /proc/sys/kernel/panic 10
shadow /proc/sys/kernel/panic_on_oops 1
shadow /proc/sys/kernel/keys/root_maxbytes 25000000
shadow /proc/sys/kernel/keys/root_maxkeys 1000000
shadow /proc/sys/vm/overcommit_memory 1
shadow /proc/sys/vm/panic_on_oom 0
[[ ! -e /etc/resolv.conf ]] || shadow /etc/resolv.conf 'nameserver 127.0.0.1'
# The machine's cgroups are not the cluster's to change either.
findmnt --list --noheadings --output TARGET --types cgroup,cgroup2 | xargs -r -n 1 mount -o remount,bind,ro
ln -s "$here/import-image" $work/bin/

hostname localhost
ip link set lo up
ip link add name pods up type bridge
ip address add $node/24 dev pods

jq -n '{cniVersion: "1.0.0", name: "pods", plugins: [{type: "bridge", bridge: "pods", ipam: {type: "host-local", subnet: "10.77.0.0/24"}}]}' >$work/cni/pods.conflist
cat >$work/containerd.toml <<TOML
version = 2
disabled_plugins = ["io.containerd.snapshotter.v1.aufs", "io.containerd.internal.v1.opt"]
[plugins."io.containerd.grpc.v1.cri"]
  sandbox_image = "localhost/pause:1"
  disable_apparmor = true
  disable_cgroup = true
  restrict_oom_score_adj = true
[plugins."io.containerd.grpc.v1.cri".cni]
  bin_dir = "$kube/deb/usr/lib/cni"
  conf_dir = "$work/cni"
TOML
# A rootless runc does without cgroups. Scripted agents talk to their tests through files, so it also adds one folder to each container.
cat >$work/bin/runc <<SHELL
#!/bin/sh
for argument; do
  if [ "\${previous:-}" = --bundle ]; then
    jq '.mounts += [{destination: "$TMPDIR", source: "$TMPDIR", type: "bind", options: ["rbind"]}]' "\$argument/config.json" >"\$argument/edited.json"
    mv "\$argument/edited.json" "\$argument/config.json"
  fi
  previous=\$argument
done
exec "$kube/deb/usr/sbin/runc" --rootless=true "\$@"
SHELL
chmod +x $work/bin/runc
jq -n --arg node $node --arg work $work '{
  apiVersion: "kubelet.config.k8s.io/v1beta1", kind: "KubeletConfiguration", address: $node, volumePluginDir: "\($work)/volumes",
  authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}, authorization: {mode: "AlwaysAllow"},
  protectKernelDefaults: true, oomScoreAdj: 0, makeIPTablesUtilChains: false, failSwapOn: false,
  cgroupsPerQOS: false, enforceNodeAllocatable: [], evictionHard: {"memory.available": "1Mi"}, imageGCHighThresholdPercent: 100
}' >$work/kubelet.json
token=$(openssl rand -hex 16)
echo "$token,admin,admin,system:masters" >$work/tokens.csv
openssl genrsa -out $work/accounts.key 2048 2>/dev/null
jq -n --arg token "$token" --arg work $work '{
  apiVersion: "v1", kind: "Config", "current-context": "test", contexts: [{name: "test", context: {cluster: "test", user: "admin"}}],
  clusters: [{name: "test", cluster: {server: "https://127.0.0.1:6443", "certificate-authority": "\($work)/apiserver.crt"}}],
  users: [{name: "admin", user: {token: $token}}]
}' >"$TASKWARDEN_TEST_KUBECONFIG"

daemon() { { env -i PATH="$PATH" "$@" || touch $work/failed; } </dev/null &>"/var/log/$1.log" & }
until_true() {
  until "$@" </dev/null &>/dev/null; do
    if ((SECONDS > 180)) || [[ -e $work/failed ]]; then
      tail -n 8 /var/log/*.log >&2
      echo "the cluster has not come up: $*" >&2
      exit 1
    fi
    sleep 0.25
  done
}
daemon containerd --config $work/containerd.toml
daemon etcd --data-dir $work/etcd --listen-peer-urls http://127.0.0.1:2380 \
  --listen-client-urls http://127.0.0.1:2379 --advertise-client-urls http://127.0.0.1:2379
daemon kube-apiserver --bind-address 127.0.0.1 --advertise-address $node --cert-dir $work --etcd-servers http://127.0.0.1:2379 \
  --authorization-mode RBAC --token-auth-file $work/tokens.csv --service-cluster-ip-range 10.77.1.0/24 \
  --service-account-issuer https://127.0.0.1:6443 --service-account-key-file $work/accounts.key \
  --service-account-signing-key-file $work/accounts.key --kubelet-preferred-address-types InternalIP
cp "$kube/deb/bin/busybox" $work/pause/bin/sleep
until_true ctr version
import-image localhost/pause:1 $work/pause
until_true test -s $work/apiserver.crt
until_true admin get --raw /readyz
for part in "kube-scheduler" "kube-controller-manager --root-ca-file $work/apiserver.crt --flex-volume-plugin-dir $work/volumes"; do
  # shellcheck disable=SC2086 # It is a command with its flags.
  daemon $part --kubeconfig "$TASKWARDEN_TEST_KUBECONFIG" --leader-elect=false --secure-port 0
done
daemon kubelet --config $work/kubelet.json --kubeconfig "$TASKWARDEN_TEST_KUBECONFIG" --node-ip $node
until_true admin get serviceaccount default
until_true admin wait --for condition=Ready --timeout 5s node/localhost

"$@"
exit
