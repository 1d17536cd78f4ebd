#!/bin/sh
# Unpacks Debian unstable's Taskwarrior 3 and its libraries into a folder, and installs nothing:
#   taskw/warrior/testdata/unpack-task3.sh /tmp/task3 && PATH=/tmp/task3:$PATH go test ./taskw/warrior
set -eu
mkdir -p "${1:?name a folder}/lists/partial" "$1/cache/archives/partial"
cd "$1"
mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | head -n 1)
echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror sid main" >sources.list
: >status
apt() {
	apt-get -qq -o Dir::Etc::sourcelist="$PWD/sources.list" -o Dir::Etc::sourceparts=- \
		-o Dir::State::lists="$PWD/lists" -o Dir::State::status="$PWD/status" -o Dir::Cache="$PWD/cache" "$@"
}
apt update
apt install --download-only --no-install-recommends taskwarrior
for package in cache/archives/*.deb; do dpkg-deb -x "$package" root; done

libraries=$(dirname "$(find "$PWD/root" -name libc.so.6)")
# Away from /usr/share, task finds its default theme only in the working folder.
cat >task <<END
#!/bin/sh
cd "$(dirname "$(find "$PWD/root" -name default.theme | head -n 1)")"
exec "$(echo "$libraries"/ld-linux*)" --library-path "$libraries" "$PWD/root/usr/bin/task" "\$@"
END
chmod +x task
./task --version
