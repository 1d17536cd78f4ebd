package secret

import "reflect"

// Within returns plain data with every known credential in its strings masked,
// however deep they lie. What has to change is copied, so value stays as it is.
func Within[T any](k *Known, value T) T {
	if masked, changed := (&walk{known: k}).value(reflect.ValueOf(&value).Elem()); changed {
		reflect.ValueOf(&value).Elem().Set(masked)
	}
	return value
}

// walk asks for a Masker only once it meets a string that could hold a credential.
type walk struct {
	known  *Known
	masker *Masker
	asked  bool
}

func (w *walk) text(text string) string {
	if len(text) < shortest {
		return text
	}
	if !w.asked {
		w.masker, w.asked = w.known.Masker(), true
	}
	return w.masker.Mask(text)
}

func (w *walk) value(v reflect.Value) (masked reflect.Value, changed bool) {
	switch kind := v.Kind(); {
	case kind == reflect.String:
		if text := w.text(v.String()); text != v.String() {
			return reflect.ValueOf(text).Convert(v.Type()), true
		}
	case kind == reflect.Slice && v.Type().Elem().Kind() == reflect.Uint8:
		if text := w.text(string(v.Bytes())); text != string(v.Bytes()) {
			return reflect.ValueOf([]byte(text)).Convert(v.Type()), true
		}
	case kind == reflect.Slice:
		return w.items(v)
	case kind == reflect.Map:
		return w.entries(v)
	case kind == reflect.Struct:
		return w.fields(v)
	case kind == reflect.Interface && !v.IsNil():
		return w.value(v.Elem())
	case kind == reflect.Pointer && !v.IsNil():
		if inner, changed := w.value(v.Elem()); changed {
			masked = reflect.New(v.Type().Elem())
			masked.Elem().Set(inner)
			return masked, true
		}
	}
	return v, false
}

func (w *walk) items(v reflect.Value) (masked reflect.Value, changed bool) {
	for i := range v.Len() {
		item, differs := w.value(v.Index(i))
		if differs && !changed {
			masked, changed = reflect.MakeSlice(v.Type(), v.Len(), v.Len()), true
			reflect.Copy(masked, v)
		}
		if differs {
			masked.Index(i).Set(item)
		}
	}
	return masked, changed
}

func (w *walk) entries(v reflect.Value) (masked reflect.Value, changed bool) {
	masked = reflect.MakeMapWithSize(v.Type(), v.Len())
	for key, item := range v.Seq2() {
		if hidden, differs := w.value(key); differs {
			key, changed = hidden, true
		}
		if hidden, differs := w.value(item); differs {
			item, changed = hidden, true
		}
		masked.SetMapIndex(key, item)
	}
	return masked, changed
}

func (w *walk) fields(v reflect.Value) (masked reflect.Value, changed bool) {
	for i := range v.NumField() {
		if !v.Field(i).CanInterface() {
			continue
		}
		field, differs := w.value(v.Field(i))
		if differs && !changed {
			masked, changed = reflect.New(v.Type()).Elem(), true
			masked.Set(v)
		}
		if differs {
			masked.Field(i).Set(field)
		}
	}
	return masked, changed
}
