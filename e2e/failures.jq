# From the events of go test -json, the output of each test that failed or never ended.
map(select(.Test)) | group_by([.Package, .Test])[]
| select(all(.Action != "pass" and .Action != "skip"))
| .[].Output // empty | select(startswith("=== ") | not)
