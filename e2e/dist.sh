#!/usr/bin/env bash
# Builds a tarball and a .deb for this machine's architecture, in dist/ or the folder given.
set -euo pipefail
top=$(dirname "$0")/..
out=$(realpath -m "${1:-$top/dist}")
mkdir -p "$out"
cd "$top"
umask 022

commit=$(git describe --always --abbrev=12 --exclude='*' --dirty=-edited)
version=0.$(git rev-list --count HEAD)+${commit%%-*}
arch=$(go env GOARCH)
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
chmod 755 "$stage"
usr=$stage/usr
mkdir -p "$usr"/{bin,share/{man/man1,doc/taskwarden,bash-completion/completions,zsh/vendor-completions,fish/vendor_completions.d}}

programs=(. ./tracer/cmd/taskwarden-trace)
go build -trimpath -ldflags "-s -w -X taskwarden/loop/internal/sys/build.commit=$commit" -o "$usr/bin/" "${programs[@]}"
"$usr/bin/taskwarden" completion bash >"$usr/share/bash-completion/completions/taskwarden"
"$usr/bin/taskwarden" completion zsh >"$usr/share/zsh/vendor-completions/_taskwarden"
"$usr/bin/taskwarden" completion fish >"$usr/share/fish/vendor_completions.d/taskwarden.fish"
{
  printf 'taskwarden 1 "%s" "taskwarden %s"\n===\n\n' "$(git log -1 --format=%cs)" "$version"
  printf '# NAME\n\ntaskwarden - work a Taskwarrior queue with coding agents\n\n'
  sed 's/ `just docs`.*//' docs/commands.md
  printf '\n# SEE ALSO\n\ntask(1), and the manual in share/doc/taskwarden.\n'
} | go run github.com/cpuguy83/go-md2man/v2@v2.0.6 | gzip -9n >"$usr/share/man/man1/taskwarden.1.gz"
ln -s taskwarden.1.gz "$usr/share/man/man1/taskwarden-trace.1.gz"
cp -r README.md docs "$usr/share/doc/taskwarden/"
cp LICENSE "$usr/share/doc/taskwarden/copyright"
# The programs contain their libraries, so those licences go with them.
{
  echo "Go $(go env GOROOT)"
  go list -deps -f '{{with .Module}}{{if not .Main}}{{.Path}} {{.Dir}}{{end}}{{end}}' "${programs[@]}" | sort -u
} | while read -r module folder; do
  printf '\n==== %s\n\n' "$module"
  find "$folder" -maxdepth 1 -type f -iregex '.*/\(licen[cs]e\|copying\|notice\)[^/]*' -print0 | sort -z | xargs -0r cat
done >"$usr/share/doc/taskwarden/library-licences"
git log -1 --format="taskwarden ($version) unstable; urgency=medium%n%n  * Built from commit %h.%n%n -- %cn <%ce>  %cD" |
  gzip -9n >"$usr/share/doc/taskwarden/changelog.gz"

name=taskwarden_${version}_$arch
tar -C "$stage" --owner=0 --group=0 --transform "s|^usr|$name|S" -czf "$out/$name.tar.gz" usr

mkdir "$stage/DEBIAN" "$usr/share/taskwarden"
cp e2e/deb/{postinst,postrm} "$stage/DEBIAN/"
sed 's|@NAME@|usr.bin.taskwarden|; s|@PROGRAM@|/usr/bin/taskwarden|' tui/internal/apparmor/profile.in >"$usr/share/taskwarden/apparmor-profile"
cat >"$stage/DEBIAN/control" <<CONTROL
Package: taskwarden
Version: $version
Architecture: $arch
Maintainer: $(git log -1 --format='%cn <%ce>')
Installed-Size: $(du -sk "$usr" | cut -f1)
Depends: git (>= 1:2.38), libc6 (>= $(grep -aoh 'GLIBC_2\.[0-9]*' "$usr"/bin/* | cut -d_ -f2 | sort -V | tail -n 1))
Recommends: libcap2-bin, taskwarrior, tmux
Suggests: timewarrior
Section: devel
Priority: optional
Description: works a Taskwarrior queue with coding agents
 Each task gets a fresh agent, the project's checks, a self-review, two fresh
 reviews and one commit. One terminal screen shows the queue, the transcript,
 the diff and a live flame graph of the agent's I/O.
CONTROL
dpkg-deb --root-owner-group -Zgzip --build "$stage" "$out/$name.deb" >/dev/null
ls "$out/$name".*
