package settings

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/tailscale/hujson"
)

// What a "holds" tag can say.
const (
	holdsID         = "id"
	holdsCredential = "credential"
	holdsURL        = "url"
	holdsPath       = "path"
	holdsDatabase   = "database"
	// holdsProgram is a path, or a bare name to be found on PATH.
	holdsProgram  = "program"
	holdsArgument = "argument"
	// holdsVariable is a credential if its key says so.
	holdsVariable = "variable"
)

var (
	reference  = regexp.MustCompile(`\$(\$|[A-Za-z_]\w*|\{[A-Za-z_]\w*\}|\{)`)
	secretName = regexp.MustCompile(`(?i)(key|token|passw(or)?d|credential|authorization|cookie|(^|_)(pat|pass|auth))s?$|secret`)
)

// trim drops the spaces and invisible characters that come along with a paste.
func trim(text string) string {
	return strings.TrimFunc(text, func(r rune) bool { return unicode.IsSpace(r) || unicode.Is(unicode.Cf, r) })
}

// adoptEnv lets the file's "env" supply the variables that the environment
// lacks, wherever in the file it stands.
func (d *decoder) adoptEnv(root hujson.Value) {
	node := root.Find("/env")
	if node == nil || node.Value.Kind() != '{' {
		return
	}
	for _, member := range node.Value.(*hujson.Object).Members {
		name := trim(member.Name.Value.(hujson.Literal).String())
		literal, _ := member.Value.Value.(hujson.Literal)
		if member.Value.Value.Kind() != '"' {
			continue
		}
		value, written, err := d.expand(literal.String(), false)
		if err != nil { // As in Qwen Code, an unused variable stops nothing.
			value, written = literal.String(), !strings.HasPrefix(literal.String(), "$")
		}
		if secretName.MatchString(name) {
			d.keepSecret(value, written)
		}
		if d.variables[name] == "" && (err == nil || written) {
			d.variables[name], d.declared[name] = value, written
		}
	}
}

func (d *decoder) keepSecret(value string, written bool) {
	if value != "" {
		d.secrets, d.literal = append(d.secrets, value), d.literal || written
	}
}

// expand replaces variables, and tells whether the value stands in the file itself.
func (d *decoder) expand(raw string, secret bool) (text string, written bool, err error) {
	if len(raw) > 1<<16 {
		return "", false, errors.New("is longer than 64 KiB")
	}
	references, size := 0, 0
	text = reference.ReplaceAllStringFunc(raw, func(match string) string {
		name := strings.Trim(match, "${}")
		value := d.variables[name]
		switch size += len(value); {
		case match == "$$":
			return "$"
		case name == "":
			err = errors.New("a variable is written $NAME or ${NAME}, and a dollar sign $$")
		case size > 1<<16:
			err, value = errors.New("expands to more than 64 KiB"), ""
		case value == "" && secret && match != raw: // The name may be part of the credential.
			err = errors.New("refers to a variable that is not set; write a dollar sign as $$")
		case value == "":
			err = fmt.Errorf("the variable %s is not set, or is empty", name)
		}
		references, written = references+1, written || d.declared[name]
		return value
	})
	return text, written || references == 0, err
}

func (d *decoder) interpret(raw string, at place) (string, error) {
	holds := at.tag.Get("holds")
	switch {
	case holds == "":
		return raw, nil
	case strings.ContainsRune(raw, 0):
		return "", errors.New("cannot hold a NUL character")
	case holds == holdsID:
		return trim(raw), nil
	}
	secret := holds == holdsCredential || holds == holdsVariable && secretName.MatchString(at.key)
	text, written, err := d.expand(trim(raw), secret)
	if text = trim(text); err != nil || text == "" && holds != holdsDatabase { // an empty one must not mean SQLite
		return "", err
	}
	switch {
	case secret:
		d.keepSecret(text, written)
		if scheme, token, ok := strings.Cut(text, " "); ok && slices.Contains([]string{"bearer", "basic", "token"}, strings.ToLower(scheme)) {
			d.keepSecret(token, written)
		}
	case holds == holdsDatabase:
		return d.database(trim(raw), text, written)
	case holds == holdsURL:
		return d.address(text, written, cmp.Or(at.tag.Get("scheme"), "https"))
	case holds == holdsPath, holds == holdsProgram && filepath.Base(text) != text:
		return AbsolutePath(text, cmp.Or(d.variables["HOME"], d.variables["USERPROFILE"]))
	}
	return text, nil
}

func (d *decoder) address(text string, written bool, scheme string) (string, error) {
	if !strings.Contains(text, "://") {
		text = scheme + "://" + text
	}
	parsed, err := url.Parse(text)
	if err != nil || parsed.Hostname() == "" || !slices.Contains([]string{"http", "https", "socks5", "socks5h"}, parsed.Scheme) {
		return "", errors.New("must be an address such as https://example.com")
	}
	password, _ := parsed.User.Password()
	d.keepSecret(password, written)
	for name, values := range parsed.Query() {
		if secretName.MatchString(name) {
			d.keepSecret(values[0], written)
		}
	}
	return text, nil
}

// AbsolutePath reads a leading "~" as home, and takes a relative path from the
// working directory.
func AbsolutePath(path, home string) (string, error) {
	if rest, ok := strings.CutPrefix(path, "~"); ok && (rest == "" || os.IsPathSeparator(rest[0])) {
		if home == "" {
			return "", errors.New(`"~" stands for the home folder, and HOME is not set`)
		}
		path = home + rest
	}
	return filepath.Abs(path)
}
