# From the events of go test -json, a line for each reason to skip, with the first few of its tests.
map(select(.Test)) | group_by([.Package, .Test])
| map(select(any(.Action == "skip")) | {
    test: .[0].Test,
    why: ([.[].Output // empty | capture("^ +\\S+[.]go:[0-9]+: (?<text>.*)").text] | last // "no reason was given")
  })
| group_by(.why)[]
| "\(length) × \(.[0].why): \(map(.test)[:3] | join(", "))\(if length > 3 then ", …" else "" end)"
