package rawjson

import "strings"

// Members visits an object's members without allocating. It reports false,
// perhaps after some visits, for anything but an object.
func (v Value) Members(visit func(Item)) bool {
	_, ok := scan(string(v), '{', '}', visit)
	return ok
}

// Elements is Members for an array.
func (v Value) Elements(visit func(Item)) bool {
	_, ok := scan(string(v), '[', ']', visit)
	return ok
}

// scan returns the space before the closing bracket.
func scan(text string, opening, closing byte, visit func(Item)) (tail string, ok bool) {
	last := len(text) - 1
	if last < 1 || text[0] != opening || text[last] != closing {
		return "", false
	}
	text = text[:last]
	if skipSpace(text, 1) == last {
		return text[1:], true
	}
	for at := 1; ; at++ {
		start := skipSpace(text, at)
		item := Item{lead: text[at:start]}
		if opening == '{' {
			keyEnd := skipValue(text, start)
			if keyEnd < 0 || text[start] != '"' {
				return "", false
			}
			key, ok := Value(text[start:keyEnd]).shared()
			colon := skipSpace(text, keyEnd)
			if !ok || colon == last || text[colon] != ':' {
				return "", false
			}
			value := skipSpace(text, colon+1)
			item.Key, item.label, start = key, text[start:value], value
		}
		end := skipValue(text, start)
		if end < 0 {
			return "", false
		}
		item.Value, item.Offset = Value(text[start:end]), start
		switch at = skipSpace(text, end); {
		case at == last:
			visit(item)
			return text[end:], true
		case text[at] != ',':
			return "", false
		}
		item.trail = text[end:at]
		visit(item)
	}
}

func skipSpace(text string, at int) int {
	for at < len(text) && (text[at] == ' ' || text[at] == '\n' || text[at] == '\t' || text[at] == '\r') {
		at++
	}
	return at
}

// skipValue returns the end of the value that starts at start, or -1.
func skipValue(text string, start int) int {
	if start == len(text) {
		return -1
	}
	if first := text[start]; first != '"' && first != '{' && first != '[' {
		switch length := strings.IndexAny(text[start:], ",:]} \n\t\r"); length {
		case 0:
			return -1
		case -1:
			return len(text)
		default:
			return start + length
		}
	}
	for at, depth := start, 0; at < len(text); at++ {
		switch text[at] {
		case '"':
			for at++; at < len(text) && text[at] != '"'; at++ {
				if text[at] == '\\' {
					at++
				}
			}
			if at >= len(text) {
				return -1
			}
		case '{', '[':
			depth++
		case '}', ']':
			depth--
		}
		if depth == 0 {
			return at + 1
		}
	}
	return -1
}
