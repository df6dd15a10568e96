package settings

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"
)

// DatabaseVariable gives commands the URL of a state's PostgreSQL, ahead of
// wherever the gateway took it from.
const DatabaseVariable = "QTAG_DATABASE_URL"

// Store is where the state is kept: in SQLite, unless there is a URL.
type Store struct {
	// URL is a PostgreSQL database, which several replicas may share.
	URL string `json:"url,omitzero" holds:"database"`
	// Lease is how long a silent replica keeps its rooms.
	Lease Duration `json:"lease,omitzero"`
}

func (s *Store) check(d *decoder, at Path) {
	if s.Lease != 0 && time.Duration(s.Lease) < time.Second {
		d.fail(at.Key("lease"), "must be at least a second")
	}
}

// database notes a URL's passwords. Package url refuses a list of hosts, which
// PostgreSQL's URLs may have.
func (d *decoder) database(raw, text string, written bool) (string, error) {
	if !strings.HasPrefix(text, "postgres://") && !strings.HasPrefix(text, "postgresql://") {
		return "", errors.New("must be an address such as postgres://user:password@host:5432/database")
	}
	for _, match := range regexp.MustCompile(`//[^:@/]*:([^/]*)@|[?&]\w*password=([^&]*)`).FindAllStringSubmatch(text, -1) {
		password := match[1] + match[2]
		plain, _ := url.PathUnescape(password)
		d.keepSecret(password, written)
		d.keepSecret(plain, written)
	}
	if reference.FindString(raw) == raw {
		d.databaseVariable = strings.Trim(raw, "${}")
	}
	return text, nil
}

// StoreSource says where the URL of a state's database came from, and is no secret.
type StoreSource struct {
	Variable string `json:"variable,omitempty"`
	Settings string `json:"settings,omitempty"`
}

// StoreSource returns that of [Store.URL].
func (f *File) StoreSource() StoreSource {
	if f.Store.URL == "" {
		return StoreSource{}
	}
	return StoreSource{f.origin.databaseVariable, f.origin.path}
}

// FindDatabase returns the URL that a [StoreSource], in JSON, leads to.
func FindDatabase(data []byte, environ []string) (string, error) {
	var source StoreSource
	if err := json.Unmarshal(data, &source); err != nil {
		return "", err
	}
	for _, name := range []string{DatabaseVariable, source.Variable} {
		for _, entry := range slices.Backward(environ) {
			if value, ok := strings.CutPrefix(entry, name+"="); ok && name != "" && trim(value) != "" {
				return trim(value), nil
			}
		}
	}
	if file, err := Load(source.Settings, environ); err == nil && file.Store.URL != "" {
		return file.Store.URL, nil
	}
	return "", fmt.Errorf("the state is in PostgreSQL; set %s to its URL", cmp.Or(source.Variable, DatabaseVariable))
}
