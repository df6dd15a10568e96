package admin

import (
	"encoding"
	"encoding/json"
	"fmt"
	"iter"
	"net/http"
	"net/url"
	"reflect"
	"strings"
)

// parameters yields the fields of an input under their JSON names.
func parameters(input reflect.Value) iter.Seq2[string, reflect.Value] {
	return func(yield func(string, reflect.Value) bool) {
		for _, field := range reflect.VisibleFields(input.Type()) {
			name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			if name != "" && !yield(name, input.FieldByIndex(field.Index)) {
				return
			}
		}
	}
}

// readParameters refuses an unknown name: a misspelt filter must not match everything.
func readParameters(r *http.Request, into any) error {
	query, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return invalid("the query: %v", err)
	}
	for name, field := range parameters(reflect.ValueOf(into).Elem()) {
		text := r.PathValue(name)
		if text == "" {
			text = query.Get(name)
		}
		query.Del(name)
		if err := setParameter(field, text); err != nil {
			return invalid("the parameter %s cannot be %q", name, text)
		}
	}
	for name := range query {
		return invalid("there is no parameter %q", name)
	}
	return nil
}

func setParameter(field reflect.Value, text string) error {
	switch target, isText := field.Addr().Interface().(encoding.TextUnmarshaler); {
	case text == "":
	case isText:
		return target.UnmarshalText([]byte(text))
	case field.Kind() == reflect.String:
		field.SetString(text)
	default:
		return json.Unmarshal([]byte(text), field.Addr().Interface())
	}
	return nil
}

// writeParameters fills in a path's {names}, and returns the other fields as a query.
func writeParameters(path string, input any) (string, url.Values, error) {
	query := url.Values{}
	for name, field := range parameters(reflect.ValueOf(input)) {
		text := fmt.Sprint(field.Interface())
		if value, ok := field.Interface().(encoding.TextMarshaler); ok {
			encoded, err := value.MarshalText()
			if err != nil {
				return "", nil, err
			}
			text = string(encoded)
		}
		switch inPath := strings.Contains(path, "{"+name+"}"); {
		case inPath && text == "":
			return "", nil, invalid("%s is required", name)
		case inPath:
			path = strings.Replace(path, "{"+name+"}", strings.ReplaceAll(url.PathEscape(text), ".", "%2E"), 1)
		case !field.IsZero():
			query.Set(name, text)
		}
	}
	return path, query, nil
}
