// Package secret keeps known credentials out of chats and logs.
//
// Make one [Masker] from every secret in the settings, pass outgoing text
// through [Masker.Mask], and log through [Masker.Logger].
package secret

import (
	"cmp"
	"encoding/json"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
)

// Placeholder stands where a secret was.
const Placeholder = "[redacted]"

// minLength keeps a trial value such as "secret" from mangling ordinary words.
const minLength = 8

// Masker replaces secrets in text. It is safe for concurrent use, and a nil
// Masker masks nothing.
type Masker struct {
	adding sync.Mutex
	forms  atomic.Pointer[[]string]
}

// NewMasker masks each secret of 8 bytes or more, as it is and as it would be
// escaped in a URL, in JSON or in a Go string.
func NewMasker(secrets ...string) *Masker {
	m := &Masker{}
	m.forms.Store(new([]string))
	m.Add(secrets...)
	return m
}

// Add masks more secrets from now on, in the masker's loggers too.
func (m *Masker) Add(secrets ...string) {
	m.adding.Lock()
	defer m.adding.Unlock()
	forms := slices.Clone(*m.forms.Load())
	for _, secret := range secrets {
		// A value read from a file may end in a newline that its uses lack.
		if secret = strings.TrimSpace(secret); len(secret) >= minLength {
			forms = append(forms, spellings(secret)...)
		}
	}
	slices.Sort(forms)
	m.forms.Store(new(slices.Compact(forms)))
}

func spellings(secret string) []string {
	query := url.QueryEscape(secret)
	forms := []string{
		secret, query, strings.ReplaceAll(query, "+", "%20"), url.PathEscape(secret), url.User(secret).String(),
		unquoted(strconv.Quote(secret)), unquoted(strconv.QuoteToASCII(secret)),
	}
	for _, escapeHTML := range []bool{true, false} {
		var encoded strings.Builder
		encoder := json.NewEncoder(&encoded)
		encoder.SetEscapeHTML(escapeHTML)
		_ = encoder.Encode(secret) // a string always encodes
		form := unquoted(strings.TrimSpace(encoded.String()))
		forms = append(forms, form, strings.ReplaceAll(form, "/", `\/`))
	}
	return forms
}

func unquoted(s string) string { return s[1 : len(s)-1] }

type span struct{ start, end int }

// Mask returns text with a [Placeholder] for each secret. Secrets that overlap
// share one, so that no part of either is left.
func (m *Masker) Mask(text string) string {
	found := m.find(text)
	if len(found) == 0 {
		return text
	}
	slices.SortFunc(found, func(a, b span) int { return cmp.Compare(a.start, b.start) })
	var masked strings.Builder
	covered := 0
	for _, next := range found {
		if next.start >= covered {
			masked.WriteString(text[covered:next.start])
			masked.WriteString(Placeholder)
		}
		covered = max(covered, next.end)
	}
	masked.WriteString(text[covered:])
	return masked.String()
}

func (m *Masker) find(text string) (found []span) {
	if m == nil {
		return nil
	}
	for _, form := range *m.forms.Load() {
		for from := 0; ; from++ {
			i := strings.Index(text[from:], form)
			if i < 0 {
				break
			}
			from += i
			if last := len(found) - 1; last >= 0 && found[last].start <= from && from < found[last].end {
				found[last].end = max(found[last].end, from+len(form))
			} else {
				found = append(found, span{from, from + len(form)})
			}
		}
	}
	return found
}
