package memory

import (
	"regexp"
	"strings"
	"sync"
	"unicode"

	"qtag/internal/typed"
)

// The patterns are matched against folded text, and compiled on first use.
var (
	// issuedCredential is one whose issuer gave it a shape.
	issuedCredential = lazyPattern(
		`-----begin [a-z ]*private key`,
		`\b(?:(?:akia|asia)[a-z]*[0-9][a-z0-9]{8,}|akia[a-z0-9]{16}|ltai[a-z0-9]{12,}|akid[a-z0-9]{28,}|aiza[\w-]{35})`,
		`\b(?:gh[pousr]_|github_pat_|glpat-|xox[abprs]-|[sr]k_(?:live|test)_)[\w-]{16,}`,
		`\b(?:sk-(?:[\w-]*[-_])?[a-z0-9]{16,}|(?:npm|hf)_[a-z0-9]{30,}|sec[0-9a-f]{64})`,
		`\beyj[\w-]{8,}\.[\w-]{8,}\.[\w-]{8,}`,
		`\bbearer [\w.~+/-]*[0-9][\w.~+/-]{10,}|authorization: *(?:bearer|basic) [\w.~+/=-]{12,}`,
		`://[^\s/:@]*:[^\s/@$<{*][^\s/@]*@`,
		`/bot/v2/hook/[\w-]{20,}|hooks\.slack\.com/services/[\w/]{20,}`,
	)
	// namedCredential captures what it is called, what joins that to its value,
	// and the value.
	namedCredential = lazyPattern(
		`(pass(?:word|wd|phrase|code)|\bpwd|密码|口令|secret|token|(?:api|access|secret|private|app|encrypt)[ _-]?key|密钥|秘钥|令牌)` +
			`((?: (?:for|of|to|on)(?: \S+){1,4}?)?["'*]*(?: (?:is now|is|was|to):? | ?(?:[:=]|是:?|为:?|改成|改为) ?)| |)` +
			"[\"'`“‘「]?([!-~]{4,})",
	)
	// describing is how a word ends that says what a password is like, rather than what it is.
	describing = lazyPattern(`(?:ed|ing|ly|[ao]ry|[ae]nt|al|ive|[ai]ble|own|ten|en|ous|ful|less|where|secure|lete|lid|case)$`)
)

func lazyPattern(alternatives ...string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(strings.Join(alternatives, "|")) })
}

// looksLikeCredential tells a secret from talk of one, such as where it is kept.
func looksLikeCredential(text string) bool {
	text = strings.Join(strings.Fields(typed.Fold(text)), " ")
	if issuedCredential().MatchString(text) {
		return true
	}
	for {
		at := namedCredential().FindStringSubmatchIndex(text)
		if at == nil {
			return false
		}
		if isSecretValue(text[at[2]:at[3]], text[at[4]:at[5]], text[at[6]:at[7]], at[1] == len(text)) {
			return true
		}
		// The value may hold the next name, as in a URL's query.
		text = text[max(at[3], at[7]-64):]
	}
}

func isSecretValue(name, joint, value string, final bool) bool {
	value = strings.TrimRight(value, `.,;:)}"'*`+"`")
	if len(value) < 4 || strings.ContainsAny(value[:1], "$<{[(/~%*") || strings.Contains(value, "://") {
		return false // a variable, a placeholder or a place
	}
	password := strings.HasPrefix(name, "p") && !strings.HasPrefix(name, "private") || name == "密码" || name == "口令"
	digits := strings.ContainsFunc(value, unicode.IsDigit)
	switch joint = strings.TrimSpace(joint); {
	case joint == "" && !password:
		return digits && len(value) >= 20 && !strings.ContainsAny(value, "=/")
	case joint == "":
		return digits && len(value) >= 6 && !strings.ContainsAny(value[:1], "_-")
	case password:
		assigned := strings.HasSuffix(joint, "=") || final && !strings.HasSuffix(joint, "is") && !strings.HasSuffix(joint, "was")
		return digits || strings.ContainsAny(value, "!@#$%^&*") || assigned && len(value) >= 6 || final && len(value) >= 8 && !describing().MatchString(value)
	}
	return digits && len(value) >= 8 && strings.ContainsFunc(value, unicode.IsLetter) || len(value) >= 24 && !strings.ContainsAny(value, "_-/.")
}
