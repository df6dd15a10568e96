package adapterkit

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/tidwall/gjson"
)

// Encode leaves <, > and & alone: escaped, each would take six of the bytes that
// a platform allows a message. The value is always a struct of plain fields.
func Encode(value any) []byte {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value)
	return bytes.TrimSuffix(out.Bytes(), []byte("\n"))
}

// CheckObject says why text is not a JSON object.
func CheckObject(text string) error {
	// gjson is several times faster, but gives no reason, and recurses without limit.
	const shallow = 64 << 10
	if len(text) > shallow || !gjson.Valid(text) {
		if err := json.Unmarshal([]byte(text), &struct{}{}); err != nil {
			return fmt.Errorf("it is not a JSON object: %w", err)
		}
	}
	if !gjson.Parse(text).IsObject() {
		return errors.New("it is not a JSON object")
	}
	return nil
}

// FirstString returns the first of these fields that holds a string that is not
// empty. A platform spells the same thing differently from place to place.
func FirstString(object gjson.Result, paths ...string) string {
	for _, path := range paths {
		if text := object.Get(path).Str; text != "" {
			return text
		}
	}
	return ""
}

// Excerpt shortens the platform's words for a log or an error.
func Excerpt(text string) string {
	const most = 200
	if len(text) > most {
		return strings.ToValidUTF8(text[:most], "") + "..."
	}
	return text
}
