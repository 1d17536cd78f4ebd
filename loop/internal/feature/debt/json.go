package debt

import (
	"bytes"
	"encoding/json"
	"strconv"
	"strings"

	"taskwarden/loop/internal/sys/lazy"
	"taskwarden/taskw/jsonedit"
)

// toJSON is for values that cannot fail to encode, such as texts and numbers.
func toJSON[T any](value T) jsonedit.Value {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value)
	return jsonedit.Value(bytes.TrimSpace(out.Bytes()))
}

// objectOf is empty for a value that is missing or no object.
func objectOf(value jsonedit.Value) jsonedit.List {
	if object, ok := value.Object(); ok {
		return object
	}
	return jsonedit.Object()
}

// textOf reads a string or a number; anything else is "".
func textOf(value jsonedit.Value) string {
	text, _ := value.Text()
	return text
}

var leadingDigits = lazy.Regexp(`^\d{1,9}`)

// numberOf also reads "12" and "12-20" as 12.
func numberOf(value jsonedit.Value) int {
	n, _ := strconv.Atoi(leadingDigits().FindString(strings.TrimSpace(textOf(value))))
	return n
}
