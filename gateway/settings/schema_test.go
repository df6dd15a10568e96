package settings_test

import (
	"encoding/json"
	"os"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"qtag/gateway/settings"
)

func TestTheCommittedSchemaIsCurrent(t *testing.T) {
	committed, err := os.ReadFile("../../docs/settings.schema.json")
	require.NoError(t, err)
	if string(committed) != string(settings.Schema()) {
		t.Error("the schema is out of date; run: go run ./cmd/qtag schema > docs/settings.schema.json")
	}
}

func TestTheSchemaAgreesWithTheLoader(t *testing.T) {
	var schema jsonschema.Schema
	require.NoError(t, json.Unmarshal(settings.Schema(), &schema))
	resolved, err := schema.Resolve(nil)
	require.NoError(t, err)
	for keys, valid := range map[string]bool{
		`"groups": {"*": {"requireMention": false, "budget": {"unit": "tokens", "limit": 5}}}`: true,
		`"turnTimeout": "5m", "timezone": "UTC", "sendRate": {"perSecond": 0.5}`:               true,
		`"quietHours": "22:00-08:00", "approval": {"policy": "local-only"}, "identity": {}`:    true,
		`"groupPolicy": "closed"`:               false,
		`"requireMentoin": true`:                false,
		`"groups": {"a": {"model": "x"}}`:       false,
		`"maxConcurrentTurns": 0`:               false,
		`"admins": "alice"`:                     false,
		`"sendRate": {"perChatPerMinute": 1.5}`: false,
	} {
		text := []byte(`{"ui": {"theme": "dark"}, "channels": {"bot": {"type": "telegram", "token": "t"},
			"eng": {"type": "dingtalk", "clientId": "id", "clientSecret": "secret", ` + keys + `}}}`)
		var document any
		require.NoError(t, json.Unmarshal(text, &document))
		_, loaded := settings.Parse("settings.json", text, nil)
		assert.Equal(t, valid, loaded == nil, "%s: %v", keys, loaded)
		assert.Equal(t, valid, resolved.Validate(document) == nil, "%s: %v", keys, resolved.Validate(document))
	}
}
