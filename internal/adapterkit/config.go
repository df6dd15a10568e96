package adapterkit

import (
	"cmp"
	"fmt"
	"net/url"
	"strings"
)

// Trim drops what comes along when a value is pasted or read from a file.
func Trim(value string) string { return strings.TrimSpace(strings.TrimPrefix(value, "\ufeff")) }

// Needed refuses an empty value. The error starts with field.
func Needed(field, value string) error {
	if value == "" {
		return fmt.Errorf("%s is required", field)
	}
	return nil
}

// FillHost makes host a base address with no slash at its end, or the standard
// one if it is empty. The error starts with field.
func FillHost(field string, host *string, standard string) error {
	*host = cmp.Or(Trim(*host), standard)
	if !strings.Contains(*host, "://") {
		*host = "https://" + *host
	}
	parsed, err := url.Parse(*host)
	if err != nil || parsed.Host == "" || (parsed.Scheme != "https" && parsed.Scheme != "http") ||
		parsed.User != nil || strings.ContainsAny(*host, "?#") {
		return fmt.Errorf("%s must be an address such as %s", field, standard)
	}
	*host = strings.TrimRight(*host, "/")
	return nil
}
