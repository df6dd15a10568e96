package settings

import (
	"encoding"
	"encoding/json"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/tailscale/hujson"

	"qtag/channelbase"
	"qtag/internal/typed"
)

// decoder fills structs from parsed JSON. Unlike encoding/json it knows each
// value's line, and goes on after a problem.
type decoder struct {
	*origin
	newlines []int
	problems []Problem
	faulty   map[Path]bool
	// declared are the variables whose value came from the file's "env".
	declared map[string]bool
	// platform is the type of the channel being read.
	platform string
	fields   map[reflect.Type][]field
}

// place is where a value stands.
type place struct {
	path Path
	// key is the value's own key, and tag that of the struct field it is under.
	key string
	tag reflect.StructTag
}

// checker is a type with rules that span its fields.
type checker interface {
	check(d *decoder, at Path)
}

func newDecoder(name string, text []byte, environ []string) *decoder {
	d := &decoder{
		origin: newOrigin(name),
		faulty: map[Path]bool{}, declared: map[string]bool{}, fields: map[reflect.Type][]field{},
	}
	for offset, b := range text {
		if b == '\n' {
			d.newlines = append(d.newlines, offset)
		}
	}
	for _, entry := range environ {
		if name, value, _ := strings.Cut(entry, "="); name != "" {
			d.variables[name] = value
		}
	}
	return d
}

func (d *decoder) lineOf(node hujson.Value) int {
	before, _ := slices.BinarySearch(d.newlines, node.StartOffset)
	return before + 1
}

// fail reports a field's first problem. Later ones would only follow from it.
func (d *decoder) fail(field Path, format string, args ...any) {
	if !d.faulty[field] {
		d.faulty[field] = true
		d.problems = append(d.problems, Problem{d.line(field), field, fmt.Sprintf(format, args...)})
	}
}

func (d *decoder) failOn(at place, err error) {
	if err != nil {
		d.fail(at.path, "%s", strings.TrimPrefix(err.Error(), at.key+": "))
	}
}

func (d *decoder) warn(field Path, format string, args ...any) {
	d.warnings = append(d.warnings, Problem{d.line(field), field, fmt.Sprintf(format, args...)})
}

var kindNames = map[hujson.Kind]string{
	'n': "null", 't': "true or false", 'f': "true or false", '"': "text in quotes", '0': "a number", '{': "an object in { }", '[': "a list in [ ]",
}

// expect names kinds only: the value may be a credential.
func (d *decoder) expect(node hujson.Value, want hujson.Kind, at place) bool {
	wanted, found := kindNames[want], kindNames[node.Value.Kind()]
	if wanted != found {
		d.fail(at.path, "must be %s, not %s", wanted, found)
	}
	return wanted == found
}

func (d *decoder) decode(node hujson.Value, into reflect.Value, at place) {
	if into.Kind() == reflect.Pointer {
		into.Set(reflect.New(into.Type().Elem()))
		into = into.Elem()
	}
	literal, _ := node.Value.(hujson.Literal)
	switch target := into.Addr().Interface().(type) {
	case *Unused:
		d.warn(at.path, "ignored: qtag has no use for this key")
		d.noteSecrets(node, at.key)
	case *Channels:
		d.decodeChannels(node, target, at)
	case encoding.TextUnmarshaler:
		// A bare number gets the type's own message, which shows what to write.
		if node.Value.Kind() == '0' || d.expect(node, '"', at) {
			d.failOn(at, target.UnmarshalText([]byte(literal.String())))
		}
	case json.Unmarshaler: // An object that has a short form too.
		if node.Value.Kind() == '"' {
			d.failOn(at, target.UnmarshalJSON(literal))
		} else {
			d.decodeKind(node, into, at)
		}
	default:
		d.decodeKind(node, into, at)
	}
	if rules, ok := into.Addr().Interface().(checker); ok && !d.faulty[at.path] {
		rules.check(d, at.path)
	}
}

func (d *decoder) decodeKind(node hujson.Value, into reflect.Value, at place) {
	literal, _ := node.Value.(hujson.Literal)
	switch into.Kind() {
	case reflect.Struct:
		d.decodeStruct(node, into, at)
	case reflect.Map:
		d.decodeMap(node, into, at)
	case reflect.Slice:
		d.decodeList(node, into, at)
	case reflect.Bool:
		into.SetBool(d.expect(node, 't', at) && literal.Bool())
	case reflect.String:
		if d.expect(node, '"', at) {
			into.SetString(d.text(literal.String(), into.Type(), at))
		}
	default:
		if d.expect(node, '0', at) {
			d.decodeNumber(literal, into, at)
		}
	}
}

func (d *decoder) decodeNumber(literal hujson.Literal, into reflect.Value, at place) {
	switch number, _ := strconv.ParseFloat(string(literal), 64); {
	case number < 0:
		d.fail(at.path, "cannot be negative")
	case number == 0 && at.tag.Get("need") == "positive":
		d.fail(at.path, "must be more than 0")
	case number >= 1<<53 || into.CanInt() && into.OverflowInt(int64(number)):
		d.fail(at.path, "is too large")
	case into.CanFloat():
		into.SetFloat(number)
	case number != math.Trunc(number):
		d.fail(at.path, "must be a whole number")
	default:
		into.SetInt(int64(number))
	}
}

func (d *decoder) decodeList(node hujson.Value, into reflect.Value, at place) {
	if !d.expect(node, '[', at) {
		return
	}
	items := node.Value.(*hujson.Array).Elements
	into.Set(reflect.MakeSlice(into.Type(), len(items), len(items)))
	for i, item := range items {
		inner := place{at.path.Index(i), at.key, at.tag}
		if i > 0 && at.tag.Get("holds") == holdsProgram {
			inner.tag = "" // The rest of a command line may be a script, with dollars of its own.
		}
		d.lines[inner.path] = d.lineOf(item)
		d.decode(item, into.Index(i), inner)
	}
}

func (d *decoder) decodeMap(node hujson.Value, into reflect.Value, at place) {
	into.Set(reflect.MakeMap(into.Type()))
	for value, inner := range d.members(node, at) {
		item := reflect.New(into.Type().Elem()).Elem()
		d.decode(value, item, inner)
		into.SetMapIndex(reflect.ValueOf(inner.key).Convert(into.Type().Key()), item)
	}
}

// text returns a string as its tag says that it is meant. In a feature's own
// struct, which has no such tags, a named type is an id or else a keyword.
func (d *decoder) text(raw string, t reflect.Type, at place) string {
	switch enum := at.tag.Get("enum"); {
	case t == reflect.TypeFor[channelbase.UserID](), t == reflect.TypeFor[channelbase.ChatID]():
		return trim(raw)
	case enum == "" && t != reflect.TypeFor[string]():
		return typed.Fold(raw)
	case enum != "":
		allowed := strings.Split(enum, ",")
		i := slices.Index(allowed, typed.Fold(raw))
		if i < 0 {
			d.fail(at.path, "%s is not one of: %s", quote(raw), strings.Join(allowed, ", "))
			return ""
		}
		return allowed[i]
	}
	text, err := d.interpret(raw, at)
	if err != nil {
		d.fail(at.path, "%v", err)
	}
	return text
}
