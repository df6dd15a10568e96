// Package settings reads qtag's settings file.
//
// The file is JSON with comments and trailing commas. [Load] returns it as a
// [File] with variables expanded and paths made absolute, or an [*Error] that
// lists everything wrong with it, each problem with its line and field.
// docs/settings.md describes the keys.
//
// The structs are the only list of keys. Beside "json", their tags say:
//
//	enum      the values allowed, which may be typed in any case
//	holds     what a string is: "id", "credential", "url", "path", "program",
//	          "database", "argument" or "variable"; all but an id have $VAR expanded
//	scheme    that of a "url" typed without one, if it is not https
//	need      "value" for a required key, "positive" for a number above zero
//	platform  the one channel type that has a use for the key
package settings

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"unicode/utf8"

	"github.com/tailscale/hujson"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxBytes is the size of the largest settings file.
const MaxBytes = 4 << 20

// maxDepth keeps the parser, which recurses, off the end of its stack.
const maxDepth = 1000

// Load reads the file at path. Variables come from environ, which has the form
// of [os.Environ], and then from the file's own "env". Relative paths are taken
// from the working directory.
func Load(path string, environ []string) (*File, error) {
	source, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("read the settings: %w", err)
	}
	defer source.Close()
	data, err := io.ReadAll(io.LimitReader(source, MaxBytes+1))
	if err != nil {
		return nil, fmt.Errorf("read the settings: %w", err)
	}
	file, err := Parse(path, data, environ)
	if err != nil {
		return nil, err
	}
	file.origin.environ = environ
	file.origin.path, err = filepath.Abs(path)
	return file, err
}

// Parse is [Load] for text already read. The name appears in messages.
func Parse(name string, data []byte, environ []string) (*File, error) {
	text, root, err := parseJSON(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	d := newDecoder(name, text, environ)
	file := &File{origin: d.origin}
	d.adoptEnv(root)
	d.decode(root, reflect.ValueOf(file).Elem(), place{})
	if err := d.err(d.problems); err != nil {
		return nil, err
	}
	return file, nil
}

func parseJSON(data []byte) (text []byte, root hujson.Value, err error) {
	if len(data) > MaxBytes {
		return nil, root, errors.New("a settings file is at most 4 MiB")
	}
	if text, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data); err != nil {
		return nil, root, err
	}
	// A comment ends only at a line feed.
	text = append(bytes.ReplaceAll(bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")), []byte("\r"), []byte("\n")), '\n')
	switch {
	case !utf8.Valid(text) || bytes.IndexByte(text, 0) >= 0:
		return nil, root, errors.New("the file is not UTF-8 text; save it as UTF-8")
	case len(bytes.TrimSpace(text)) == 0:
		return nil, root, errors.New(`the file is empty; it needs "channels"`)
	case tooDeep(text):
		return nil, root, fmt.Errorf("brackets are nested more than %d deep", maxDepth)
	}
	if root, err = hujson.Parse(text); err != nil {
		return nil, root, explainSyntax(err)
	}
	return text, root, nil
}

func tooDeep(text []byte) bool {
	for depth := 0; len(text) > 0; {
		first, rest := text[0], text[1:]
		switch {
		case first == '[' || first == '{':
			if depth++; depth > maxDepth {
				return true
			}
		case first == ']' || first == '}':
			depth--
		case first == '"':
			rest = afterString(rest)
		case bytes.HasPrefix(text, []byte("//")):
			_, rest, _ = bytes.Cut(rest, []byte("\n"))
		case bytes.HasPrefix(text, []byte("/*")):
			_, rest, _ = bytes.Cut(rest[1:], []byte("*/"))
		}
		text = rest
	}
	return false
}

func afterString(text []byte) []byte {
	for i := 0; i < len(text); i++ {
		switch text[i] {
		case '\\':
			i++
		case '"':
			return text[i+1:]
		}
	}
	return nil
}

// explainSyntax drops the text that the parser quotes, which may be a credential.
func explainSyntax(err error) error {
	message := regexp.MustCompile(`(?s)invalid literal: .*`).ReplaceAllString(err.Error(),
		`not a JSON value: text goes on one line in straight double quotes, with each backslash doubled`)
	if regexp.MustCompile(`invalid character '[^\x00-\x7f]`).MatchString(message) {
		message += "; quotes, commas and colons must be the ASCII ones"
	}
	return errors.New(regexp.MustCompile(`^hujson: `).ReplaceAllString(message, ""))
}
