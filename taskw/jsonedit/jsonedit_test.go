package jsonedit

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"
)

func TestEditsFollowTheLayout(t *testing.T) {
	for before, after := range map[Value]Value{
		`{}`:                               `{"n": 1}`,
		`{"a":[1, {"n": "}"}]}`:            `{"a":[1, {"n": "}"}], "n": 1}`,
		"{\r\n\t\"a\" : 1e3 ,\"b\":2\r\n}": "{\r\n\t\"a\" : 1e3 ,\"b\":2, \"n\": 1\r\n}",
		"{\r\n\t\"a\": \"\\\"\"\r\n}":      "{\r\n\t\"a\": \"\\\"\",\r\n\t\"n\": 1\r\n}",
		`{"N": 5}`:                         `{"N": 1}`,
		`{"n": 5, "n": 6, "N": 7}`:         `{"n": 5, "n": 1, "N": 7}`,
	} {
		list, _ := before.Object()
		if list.Set("n", "1"); list.Value() != after {
			t.Errorf("%q became %q, want %q", before, list.Value(), after)
		}
	}
}

func TestMalformedIsRefused(t *testing.T) {
	for _, text := range []Value{``, `{`, `[]`, `{"a"}`, `{"a":}`, `{"a":1,}`, `{a:1}`, `{"a":1 "b":2}`, `{"a":"x}`, `{"a":[1}`, `{"a":"\"}`} {
		if _, ok := text.Object(); ok {
			t.Errorf("%q was taken for an object", text)
		}
	}
}

func TestText(t *testing.T) {
	for value, want := range map[Value]string{`"a\/\ud83d\ude00"`: "a/😀", "\"\\n\xff\"": "\n\uFFFD", `-1.5`: "-1.5"} {
		if got, ok := value.Text(); got != want || !ok {
			t.Errorf("%q reads %q", value, got)
		}
	}
	for _, value := range []Value{``, `null`, `true`, `["a"]`} {
		if got, ok := value.Text(); ok {
			t.Errorf("%q reads %q", value, got)
		}
	}
}

// FuzzObject holds the package to encoding/json, and to leaving no trace of an edit that is undone.
func FuzzObject(f *testing.F) {
	f.Add(`{"a": [1, {"b": "]\\"}], "\u0063" : null ,"d":"é"}`)
	f.Add("{\n}")
	f.Fuzz(func(t *testing.T, text string) {
		if got, _ := Quote(text).Text(); got != strings.ToValidUTF8(text, "\uFFFD") || !json.Valid([]byte(Quote(text))) {
			t.Fatalf("quoted and read again: %q", got)
		}
		value := Value(strings.TrimSpace(text))
		list, ok := value.Object()
		var want map[string]json.RawMessage
		if json.Unmarshal([]byte(value), &want) == nil && want != nil {
			got := map[string]json.RawMessage{}
			for _, item := range list.Items {
				got[item.Key] = json.RawMessage(value[item.Offset:][:len(item.Value)])
			}
			if !ok || !reflect.DeepEqual(got, want) {
				t.Fatalf("got %q, want %q", got, want)
			}
		}
		for at := 0; ok && at <= len(list.Items); at++ {
			list.Insert(at, "new", "1")
			if list.Remove(at); list.Value() != value {
				t.Fatalf("became %q", list.Value())
			}
		}
	})
}
