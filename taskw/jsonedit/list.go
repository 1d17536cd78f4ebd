package jsonedit

import (
	"slices"
	"strings"

	"github.com/tailscale/hujson"
)

// Item is a member of an object, or an element of an array.
type Item struct {
	Key   string
	Value Value
	// Offset is where Value started in the text that was split.
	Offset int

	// The item is written as lead, label (the key and its colon), Value, trail.
	lead, label, trail string
}

// List is an object or an array, split into its items.
type List struct {
	Items []Item

	object bool
	tail   string // the space before the closing bracket
}

// Object returns an empty object, which will be written on one line.
func Object() List { return List{object: true} }

// Array returns an empty array, which will be written on one line.
func Array() List { return List{} }

// Object splits an object. It reports false for anything else.
func (v Value) Object() (List, bool) {
	object, ok := v.parse('{').(*hujson.Object)
	if !ok {
		return List{}, false
	}
	list := List{object: true, tail: string(object.AfterExtra), Items: make([]Item, len(object.Members))}
	for i, member := range object.Members {
		item, name := v.item(member.Value), member.Name
		item.Key, item.lead = name.Value.(hujson.Literal).String(), string(name.BeforeExtra)
		item.label = string(v[name.StartOffset:item.Offset])
		list.Items[i] = item
	}
	return list, true
}

// Array splits an array. It reports false for anything else.
func (v Value) Array() (List, bool) {
	array, ok := v.parse('[').(*hujson.Array)
	if !ok {
		return List{}, false
	}
	list := List{tail: string(array.AfterExtra), Items: make([]Item, len(array.Elements))}
	for i, element := range array.Elements {
		list.Items[i] = v.item(element)
	}
	return list, true
}

// parse returns nil for anything but standard JSON that starts with this bracket.
func (v Value) parse(bracket byte) hujson.ValueTrimmed {
	if v == "" || v[0] != bracket {
		return nil
	}
	tree, err := hujson.Parse([]byte(v))
	if err != nil || !tree.IsStandard() {
		return nil
	}
	return tree.Value
}

func (v Value) item(node hujson.Value) Item {
	return Item{Value: v[node.StartOffset:node.EndOffset], Offset: node.StartOffset, lead: string(node.BeforeExtra), trail: string(node.AfterExtra)}
}

// Value joins the items again.
func (l List) Value() Value {
	brackets, size := "[]", len(l.tail)+2
	if l.object {
		brackets = "{}"
	}
	for _, item := range l.Items {
		size += len(item.lead) + len(item.label) + len(item.Value) + len(item.trail) + 1
	}
	var text strings.Builder
	text.Grow(size)
	text.WriteByte(brackets[0])
	for i, item := range l.Items {
		if i > 0 {
			text.WriteByte(',')
		}
		for _, part := range [...]string{item.lead, item.label, string(item.Value), item.trail} {
			text.WriteString(part)
		}
	}
	text.WriteString(l.tail)
	text.WriteByte(brackets[1])
	return Value(text.String())
}

// Index returns the place of a key, or -1. Like other readers it takes the last
// of several. Letter case counts only where it tells two keys apart.
func (l List) Index(key string) int {
	found := -1
	for i := len(l.Items) - 1; i >= 0; i-- {
		if name := l.Items[i].Key; name == key {
			return i
		} else if found < 0 && len(name) == len(key) && strings.EqualFold(name, key) {
			found = i
		}
	}
	return found
}

// Get returns the value of a key, if it has one.
func (l List) Get(key string) Value {
	if i := l.Index(key); i >= 0 {
		return l.Items[i].Value
	}
	return ""
}

// Break returns the line break and indentation before the items, or "" where they share a line.
func (l List) Break() string {
	if len(l.Items) == 0 {
		return lineBreak(l.tail)
	}
	return lineBreak(l.Items[len(l.Items)-1].lead)
}

func lineBreak(space string) string {
	at := strings.LastIndexByte(space, '\n')
	if at < 0 {
		return ""
	}
	return space[len(strings.TrimSuffix(space[:at], "\r")):]
}

// Spread puts each item on a line of its own. outer is the line break and
// indentation of the line that the list starts on.
func (l *List) Spread(outer, indent string) {
	l.tail = outer
	for i := range l.Items {
		l.Items[i].lead = outer + indent
	}
}

// Insert adds an item at a place, spaced like its neighbours. Arrays ignore the key.
func (l *List) Insert(at int, key string, value Value) {
	item := Item{Value: value, lead: l.Break()}
	if l.object {
		item.Key, item.label = key, string(Quote(key))+": "
	}
	if item.lead == "" && len(l.Items) > 0 {
		item.lead = " "
	}
	if at == 0 && len(l.Items) > 0 {
		item.lead, l.Items[0].lead = l.Items[0].lead, item.lead
	}
	l.Items = slices.Insert(l.Items, at, item)
}

// Append adds an item at the end.
func (l *List) Append(key string, value Value) { l.Insert(len(l.Items), key, value) }

// Remove takes out the item at a place, and undoes an Insert there.
func (l *List) Remove(at int) {
	if at == 0 && len(l.Items) > 1 {
		l.Items[1].lead = l.Items[0].lead
	}
	l.Items = slices.Delete(l.Items, at, at+1)
}

// Set gives a key a value, at the end if it is new. The empty Value removes the key.
func (l *List) Set(key string, value Value) {
	switch at := l.Index(key); {
	case at >= 0 && value == "":
		l.Remove(at)
	case at >= 0:
		l.Items[at].Value = value
	case value != "":
		l.Append(key, value)
	}
}
