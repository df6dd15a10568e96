package settings

import (
	"encoding"
	"encoding/json"
	"reflect"
	"strings"
)

// schemaNode is a JSON Schema, or part of one.
type schemaNode = map[string]any

// Schema returns a JSON Schema of the settings, for editors. It is made from the
// structs, and knows keys, kinds and keywords; [Load] checks more.
func Schema() []byte {
	s := &schemaWriter{newDecoder("", nil, nil), schemaNode{}}
	root := s.object(reflect.TypeFor[File]())
	root["$schema"], root["title"], root["$defs"] = "https://json-schema.org/draft/2020-12/schema", "qtag settings", s.definitions
	root["required"] = []string{"channels"}
	text, _ := json.MarshalIndent(root, "", "  ") // It always encodes.
	return append(text, '\n')
}

type schemaWriter struct {
	*decoder
	definitions schemaNode
}

func (s *schemaWriter) describe(t reflect.Type, tag reflect.StructTag) schemaNode {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	switch reflect.New(t).Interface().(type) {
	case *Unused:
		return schemaNode{"deprecated": true, "description": "A key of Qwen Code's that qtag ignores."}
	case *Channels: // Those of other platforms are ignored.
		other := schemaNode{"required": []string{"type"}, "properties": schemaNode{"type": schemaNode{"not": schemaNode{"enum": []string{DingTalk, Feishu}}}}}
		return schemaNode{"type": "object", "additionalProperties": schemaNode{"if": other, "else": s.describe(t.Elem(), "")}}
	case encoding.TextUnmarshaler:
		return schemaNode{"type": "string"}
	case json.Unmarshaler:
		return schemaNode{"anyOf": []schemaNode{{"type": "string"}, s.describeKind(t, tag)}}
	}
	return s.describeKind(t, tag)
}

func (s *schemaWriter) describeKind(t reflect.Type, tag reflect.StructTag) schemaNode {
	switch t.Kind() {
	case reflect.Struct:
		if t.Name() == "" {
			return s.object(t)
		}
		if s.definitions[t.String()] == nil {
			s.definitions[t.String()] = s.object(t)
		}
		return schemaNode{"$ref": "#/$defs/" + t.String()}
	case reflect.Map:
		return schemaNode{"type": "object", "additionalProperties": s.describe(t.Elem(), tag)}
	case reflect.Slice:
		return schemaNode{"type": "array", "items": s.describe(t.Elem(), tag)}
	case reflect.Bool:
		return schemaNode{"type": "boolean"}
	case reflect.String:
		if enum := tag.Get("enum"); enum != "" {
			return schemaNode{"enum": strings.Split(enum, ",")}
		}
		return schemaNode{"type": "string"}
	default:
		number := schemaNode{"type": "number", "minimum": 0}
		if reflect.Zero(t).CanInt() {
			number["type"] = "integer"
		}
		if tag.Get("need") == "positive" {
			number["exclusiveMinimum"] = 0
		}
		return number
	}
}

func (s *schemaWriter) object(t reflect.Type) schemaNode {
	properties, required := schemaNode{}, []string{}
	for _, f := range s.fieldsOf(t) {
		properties[f.key] = s.describe(f.Type, f.Tag)
		if f.Tag.Get("need") == "value" {
			required = append(required, f.key)
		}
	}
	node := schemaNode{"type": "object", "properties": properties}
	if _, open := reflect.New(t).Interface().(shared); !open {
		node["additionalProperties"] = false
	}
	if len(required) > 0 {
		node["required"] = required
	}
	return node
}
