package wire

import (
	"crypto/sha256"
	"fmt"
	"io"
	"reflect"
	"strings"
	"sync"
	"time"
)

// revision goes up when a call comes to mean something else. A change to the messages' fields needs none.
const revision = 1

// Protocol must be the same at both ends. It has a hash of the messages' fields, since JSON would
// silently drop one that the other end does not know, such as a new limit in an order.
var Protocol = sync.OnceValue(func() string {
	sum := sha256.New()
	for _, call := range []interface{ describe(io.Writer) }{Hello, Furnish, Store, Fetch, Open, Snapshot, Shelve, Close, Run, Take, Tracing, Discard} {
		call.describe(sum)
	}
	describe(sum, reflect.TypeFor[Notice]())
	describe(sum, reflect.TypeFor[Control]())
	return fmt.Sprintf("%d.%.4x", revision, sum.Sum(nil))
})

func (c Call[In, Out]) describe(to io.Writer) {
	fmt.Fprint(to, string(c))
	describe(to, reflect.TypeFor[In]())
	describe(to, reflect.TypeFor[Out]())
}

func describe(to io.Writer, t reflect.Type) {
	switch fmt.Fprint(to, " ", t.Kind()); t.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Map:
		describe(to, t.Elem())
	case reflect.Struct:
		for field := range t.Fields() {
			if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); field.IsExported() && name != "-" && t != reflect.TypeFor[time.Time]() {
				fmt.Fprint(to, " ", field.Name, name)
				describe(to, field.Type)
			}
		}
	}
}
