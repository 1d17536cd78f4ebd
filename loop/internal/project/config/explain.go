package config

import (
	"bytes"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
)

// explain gives a decoder's error its line, and says how to mend it.
func explain(path string, content []byte, err error) error {
	if unknown, ok := errors.AsType[*toml.StrictMissingError](err); ok {
		line, _ := unknown.Errors[0].Position()
		key := unknown.Errors[0].Key()
		advice := "docs/config.md in taskwarden's manual lists the keys"
		if len(key) == 2 && isTopLevel(key[1]) {
			advice = fmt.Sprintf("move %s above the first [table]", key[1])
		}
		return fmt.Errorf("%s:%d: unknown key %q; %s", path, line, strings.Join(key, "."), advice)
	}
	if broken, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ := broken.Position()
		return fmt.Errorf("%s:%d: %s\n%s", path, line, plainly(broken.Error()), broken.String())
	}
	// The decoder gives no place for a bare number that a value type refuses.
	value, _, _ := strings.Cut(strings.TrimPrefix(plainly(err.Error()), `"`), `"`)
	return fmt.Errorf("%s%s: %s", path, lineMatching(content, `=[ \t]*`+regexp.QuoteMeta(value)), plainly(err.Error()))
}

func isTopLevel(key string) bool {
	return slices.ContainsFunc(reflect.VisibleFields(reflect.TypeFor[Config]()), func(field reflect.StructField) bool {
		return strings.EqualFold(field.Tag.Get("toml"), key)
	})
}

var goType = regexp.MustCompile(`^cannot decode TOML (.+?) into .*?(?:of type )?(\S+)$`)

// plainly rewords the decoder's talk of Go types and single bytes.
func plainly(message string) string {
	message = strings.TrimPrefix(message, "toml: ")
	switch {
	case strings.HasPrefix(message, "unexpected character") && strings.HasSuffix(message, "at start of value"):
		return `no value starts here; put text in straight quotes, like "this", and use only plain spaces`
	}
	match := goType.FindStringSubmatch(message)
	if match == nil {
		return message
	}
	wanted := "some text in quotes"
	switch kind := match[2]; {
	case strings.HasPrefix(kind, "[]"):
		wanted = `a list such as ["a", "b"]`
	case strings.HasPrefix(kind, "int"), strings.HasPrefix(kind, "float"):
		wanted = "a number"
	case kind == "bool":
		wanted = "true or false"
	case strings.Contains(kind, ".") && match[1] == "string":
		wanted = "a [table] of keys"
	}
	return fmt.Sprintf("this key takes %s, not this %s", wanted, match[1])
}

// lineOf finds the key that a complaint starts with, as ":LINE" or "".
func lineOf(content []byte, complaint error) string {
	key, _, _ := strings.Cut(complaint.Error(), " ")
	key = strings.TrimSuffix(key[strings.LastIndexByte(key, '.')+1:], ":")
	return lineMatching(content, `(?im)^[ \t]*(\w+\.)*`+regexp.QuoteMeta(key)+`[ \t]*=`)
}

func lineMatching(content []byte, pattern string) string {
	at := regexp.MustCompile(strings.ToValidUTF8(pattern, "")).FindIndex(content)
	if at == nil {
		return ""
	}
	return fmt.Sprintf(":%d", 1+bytes.Count(content[:at[0]], []byte("\n")))
}
