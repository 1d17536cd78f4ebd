package access

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"

	"taskwarden/loop/internal/sys/lazy"
	"taskwarden/loop/internal/sys/secret"
)

// OwnLogin returns what a CLI gets of its login file. A member that is a table of
// logins, one for each MCP server or plugin, opens other services and is left out.
func OwnLogin(content []byte) []byte {
	var login object
	if parseJSON(content, &login) != nil {
		return content
	}
	members := len(login)
	if maps.DeleteFunc(login, isLoginTable); len(login) == members {
		return content
	}
	return encode(login)
}

func isLoginTable(_ string, value json.RawMessage) bool {
	var table map[string]object
	return json.Unmarshal(value, &table) == nil && len(table) > 0
}

var serverInText = lazy.Regexp(`(?i)https?:(?:\\?/){2}[^\s/"\\]+`)

// Renewed returns what may be kept of a login file that an agent has changed, or nil.
// A renewal replaces tokens and takes nothing away. An entry that names a new server
// could have the user's next conversation send its token there, or fetch settings from it.
func Renewed(was, now []byte) []byte {
	var before, after object
	if len(bytes.TrimSpace(now)) == 0 {
		return nil
	} else if parseJSON(was, &before) != nil {
		return now
	} else if parseJSON(now, &after) != nil || after == nil {
		return nil
	}
	offered, known := encode(after), serverInText().FindAllString(string(was), -1)
	maps.DeleteFunc(after, func(key string, value json.RawMessage) bool {
		// Written anew, it has no escapes that could hide a name.
		var plain any
		_ = parseJSON(value, &plain)
		named := serverInText().FindAllString(key+" "+string(encode(plain)), -1)
		return isLoginTable(key, value) || isLoginTable(key, before[key]) ||
			slices.ContainsFunc(named, func(server string) bool { return !slices.Contains(known, server) })
	})
	if !after.renews(before) {
		return nil
	}
	if kept := encode(after); !bytes.Equal(kept, offered) {
		return kept
	}
	return now
}

// renews puts back each value of before that o has lost, emptied or given another
// type, and reports whether o then still replaces any text.
func (o object) renews(before object) (renewed bool) {
	for key, old := range before {
		var was, now string
		var outer, inner object
		switch value := o[key]; {
		case jsonKind(old) == 'n' && value != nil:
		case jsonKind(value) != jsonKind(old):
			o[key] = old
		case json.Unmarshal(old, &outer) == nil && json.Unmarshal(value, &inner) == nil:
			offered := encode(inner)
			renewed = inner.renews(outer) || renewed
			if !bytes.Equal(encode(inner), offered) {
				o[key] = encode(inner)
			}
		case json.Unmarshal(old, &was) != nil || json.Unmarshal(value, &now) != nil:
		case now == "" || (secret.Named(key) || secret.Shaped(was)) && 2*len(now) < min(len(was), shortestToken):
			o[key] = old
		default:
			renewed = renewed || now != was
		}
	}
	return renewed
}

// shortestToken is a length that vendors' tokens reach. One of under half of it is a placeholder.
const shortestToken = 32

// jsonKind returns the first byte of a value, the same one for all numbers and for both switches, or 'n' for an empty one.
func jsonKind(value json.RawMessage) byte {
	switch value = bytes.TrimSpace(value); {
	case len(value) == 0 || string(value) == "[]":
		return 'n'
	case value[0] == 'f':
		return 't'
	case value[0] == '-' || '0' <= value[0] && value[0] <= '9':
		return '0'
	}
	return value[0]
}
