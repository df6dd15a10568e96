package secret

import (
	"errors"
	"strings"
)

// CheckToken says why a bearer token could be guessed, or could not be sent in
// a header. Its errors never quote the token.
func CheckToken(token string) error {
	const shortest, fewestKinds, advice = 20, 8, `; "openssl rand -hex 24" makes a good one`
	kinds := map[rune]bool{}
	for _, r := range token {
		if r <= ' ' || r > '~' {
			return errors.New("must be printable ASCII with no spaces" + advice)
		}
		kinds[r] = true
	}
	if len(token) < shortest {
		return errors.New("must be at least 20 characters long" + advice)
	}
	// A token that repeats itself is only as strong as what it repeats.
	repeats := strings.HasPrefix(token, token[len(token)-6:]) || strings.Contains(token[1:], token[:8])
	if len(kinds) < fewestKinds || repeats {
		return errors.New("is too regular" + advice)
	}
	return nil
}
