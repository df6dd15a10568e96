package settings_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"qtag/gateway/settings"
)

func withStore(store string, environ ...string) (*settings.File, error) {
	return settings.Parse("file", []byte(`{"store": `+store+`, "channels": {"a": {"type": "dingtalk", "clientId": "id", "clientSecret": "$S"}}}`),
		append(environ, "S=app-secret"))
}

func TestTheStoresURLIsCheckedAndItsPasswordsAreSecrets(t *testing.T) {
	const url = "postgres://qtag:p%40ss@one:5432,two:5432/qtag?sslpassword=key-pass"
	file, err := withStore(`{"url": " ${DB} "}`, "DB="+url)
	require.NoError(t, err)
	assert.Equal(t, url, file.Store.URL)
	assert.Subset(t, file.Secrets(), []string{"p%40ss", "p@ss", "key-pass"})

	source, err := json.Marshal(file.StoreSource())
	require.NoError(t, err)
	found, err := settings.FindDatabase(source, []string{"DB=" + url})
	require.NoError(t, err)
	assert.Equal(t, url, found)
	_, err = settings.FindDatabase(source, nil)
	assert.ErrorContains(t, err, "set DB to")

	for store, want := range map[string]string{
		`{"url": "mysql://qtag:hunter2@host/qtag"}`: "store.url: must be an address",
		`{"url": "$UNSET"}`:                         "UNSET is not set",
		`{"url": " "}`:                              "store.url: must be an address",
		`{"lease": "10ms"}`:                         "store.lease: must be at least",
	} {
		_, err := withStore(store)
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "hunter2")
	}
	_, err = withStore(`{"url": null}`)
	assert.NoError(t, err)
}
