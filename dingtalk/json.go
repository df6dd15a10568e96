package dingtalk

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/tidwall/gjson"
)

// encode leaves <, > and & alone: escaped, each would take six of the bytes that
// DingTalk allows a message. The value is always a struct of plain fields.
func encode(value any) []byte {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value)
	return bytes.TrimSuffix(out.Bytes(), []byte("\n"))
}

// checkObject says why text is not a JSON object.
func checkObject(text string) error {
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

// firstString returns the first of these fields that holds a string that is not
// empty. DingTalk spells the same thing differently from place to place.
func firstString(object gjson.Result, paths ...string) string {
	for _, path := range paths {
		if text := object.Get(path).Str; text != "" {
			return text
		}
	}
	return ""
}

// excerpt shortens the platform's words for a log or an error.
func excerpt(text string) string {
	const most = 200
	if len(text) > most {
		return strings.ToValidUTF8(text[:most], "") + "..."
	}
	return text
}
