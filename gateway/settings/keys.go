package settings

import (
	"iter"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/tailscale/hujson"

	"qtag/internal/typed"
	"qtag/scheduler"
)

// Unused is a key of Qwen Code's that draws a warning and has no effect.
type Unused struct{}

// field is one key of a struct.
type field struct {
	key string
	reflect.StructField
}

func (d *decoder) fieldsOf(t reflect.Type) []field {
	if _, known := d.fields[t]; !known {
		for _, f := range reflect.VisibleFields(t) {
			if key, _, _ := strings.Cut(f.Tag.Get("json"), ","); key != "" {
				if t == reflect.TypeFor[scheduler.WebhookSource]() && key == "secret" {
					f.Tag = `holds:"credential"`
				}
				d.fields[t] = append(d.fields[t], field{key, f})
			}
		}
	}
	return d.fields[t]
}

func (d *decoder) keysOf(t reflect.Type) (keys []string) {
	for _, f := range d.fieldsOf(t) {
		if f.Type != reflect.TypeFor[Unused]() {
			keys = append(keys, f.key)
		}
	}
	return keys
}

// members yields an object's values. A repeated key is an error, since either
// value might be the one that was meant.
func (d *decoder) members(node hujson.Value, at place) iter.Seq2[hujson.Value, place] {
	return func(yield func(hujson.Value, place) bool) {
		if !d.expect(node, '{', at) {
			return
		}
		seen := map[string]int{}
		for _, member := range node.Value.(*hujson.Object).Members {
			key, line := trim(member.Name.Value.(hujson.Literal).String()), d.lineOf(member.Name)
			inner := place{at.path.Key(key), key, at.tag}
			if first, repeated := seen[key]; repeated {
				d.problems = append(d.problems, Problem{line, inner.path, "is set twice; the first is on line " + strconv.Itoa(first)})
				continue
			}
			seen[key], d.lines[inner.path] = line, line
			if !yield(member.Value, inner) {
				return
			}
		}
	}
}

func (d *decoder) decodeStruct(node hujson.Value, into reflect.Value, at place) {
	fields := d.fieldsOf(into.Type())
	for value, inner := range d.members(node, at) {
		i := slices.IndexFunc(fields, func(f field) bool { return f.key == inner.key })
		switch {
		case i < 0:
			d.unknown(value, into, inner)
		case !slices.Contains([]string{"", d.platform}, fields[i].Tag.Get("platform")):
			d.warn(inner.path, "ignored: only a %s channel has a use for this key", fields[i].Tag.Get("platform"))
		case value.Value.Kind() != 'n':
			inner.tag = fields[i].Tag
			d.decode(value, into.FieldByIndex(fields[i].Index), inner)
		}
	}
	for _, f := range fields {
		if f.Tag.Get("need") == "value" && node.Value.Kind() == '{' && into.FieldByIndex(f.Index).IsZero() {
			d.fail(at.path.Key(f.key), "is required")
		}
	}
}

// shared is an object in which Qwen Code has keys of its own.
type shared interface {
	// foreign deals with a key that is not qtag's, unless it is a mistake.
	foreign(d *decoder, value hujson.Value, at place, nearMiss bool) (handled bool)
}

func (d *decoder) unknown(value hujson.Value, into reflect.Value, at place) {
	known, near := typed.Nearest(at.key, d.keysOf(into.Type()))
	if object, ok := into.Addr().Interface().(shared); ok && object.foreign(d, value, at, near) {
		return
	}
	if into.Type() == reflect.TypeFor[Room]() && slices.Contains(d.keysOf(reflect.TypeFor[Channel]()), at.key) {
		d.fail(at.path, "cannot differ between groups; set it on the channel")
	}
	if into.Type() == reflect.TypeFor[Channel]() && slices.Contains(d.keysOf(reflect.TypeFor[File]()), at.key) {
		d.fail(at.path, "cannot differ between channels; set it at the top of the file")
	}
	d.fail(at.path, "unknown key; the nearest known one is %q", known)
}
