package markdown

import (
	"cmp"
	"html"
	"strings"
)

// LinkImages turns every image outside code into a link, and every HTML tag
// that loads something into text. A client that fetched an image would carry
// whatever the agent had put in its address to a stranger's server.
//
// Code is left as it is, unless the markup around it is so tangled that a client
// might not read it as code. Cutting text can expose what was code, so use
// [Messages] for text that will be split.
func LinkImages(text string) string {
	if !strings.Contains(text, "![") && !strings.Contains(text, "<") || defuse(text, nil) == text {
		return text
	}
	// A rewritten tag no longer starts an HTML block, which can change what is code.
	for range 3 {
		defused := defuse(text, findCode(text))
		if defused == text {
			return text
		}
		text = defused
	}
	return defuse(defuse(text, nil), nil) // the first may add the text's only link
}

// defuse rewrites the images and tags that start outside code.
func defuse(text string, code []span) string {
	hasDefinitions, lastLoader := strings.Contains(text, "]:"), lastLoadingAttribute(text)
	hasLinks := hasDefinitions || strings.Contains(text, "](")
	var out []byte
	copied := 0
	for i := 0; i < len(text); i++ {
		if len(code) > 0 && i >= code[0].start {
			i, code = max(i, code[0].end)-1, code[1:]
			continue
		}
		var replacement string
		var size int
		switch text[i] {
		case '!':
			if hasLinks {
				replacement, size = defuseImage(text[i:], hasDefinitions)
			}
		case '<':
			replacement, size = defuseTag(text[i:], i < lastLoader)
		}
		if size == 0 {
			continue
		}
		out = append(out, text[copied:i]...)
		if last := len(out) - 1; last >= 0 && replacement[0] == '[' && (out[last] == '!' || out[last] == '\\') {
			out = append(out, ' ')
		}
		out = append(out, replacement...)
		copied = i + size
		i = copied - 1
	}
	if copied == 0 {
		return text
	}
	return string(append(out, text[copied:]...))
}

// unnamed labels a link that would otherwise have nothing to click on.
const unnamed = "image"

// defuseImage returns what replaces the first size bytes of s.
func defuseImage(s string, hasDefinitions bool) (replacement string, size int) {
	if !strings.HasPrefix(s, "![") {
		return "", 0
	}
	switch end := plainEnd(s[1:]); {
	case end > 0 && !hasDefinitions && !strings.HasPrefix(s[end+2:], "("): // such as vec![1, 2]
		return "", 0
	case end == 1:
		return "[" + unnamed, 2
	}
	return "[", 2
}

// defuseTag returns what replaces the first size bytes of s.
func defuseTag(s string, loaderFollows bool) (replacement string, size int) {
	rest := strings.TrimLeftFunc(s[1:], func(r rune) bool { return r == '-' || r < 0x80 && alphanumeric(r) })
	name := strings.ToLower(s[1 : len(s)-len(rest)])
	if name == "" || name[0] < 'a' || rest != "" && !startsWithAny(rest, "/>"+spaces) {
		return "", 0
	}
	end := plainEnd(s)
	switch name {
	case "img", "image":
		tag := s[:end+1]
		if source := attribute(tag, "src"); strings.HasPrefix(source, "http") && !strings.ContainsAny(source, "<>()[]`\\\"'"+spaces) {
			return "[" + cmp.Or(Escape(attribute(tag, "alt")), unnamed) + "](" + source + ")", len(tag)
		}
	case "applet", "audio", "base", "bgsound", "embed", "feimage", "frame", "iframe", "input", "link", "math", "meta",
		"object", "picture", "portal", "script", "source", "style", "svg", "track", "use", "video":
	default:
		if !loaderFollows || end > 0 && lastLoadingAttribute(s[:end]) < 0 {
			return "", 0
		}
	}
	return "&lt;", 1
}

// lastLoadingAttribute finds the last attribute with which any tag can fetch.
func lastLoadingAttribute(s string) int {
	for end := strings.LastIndexByte(s, '='); end >= 0; end = strings.LastIndexByte(s[:end], '=') {
		before := strings.TrimRight(s[:end], spaces)
		for _, name := range [...]string{"background", "poster", "src", "srcset", "style"} {
			if strings.EqualFold(before[max(0, len(before)-len(name)):], name) {
				return end
			}
		}
	}
	return -1
}

// attribute reads a value written in the usual way, or else returns "".
func attribute(tag, name string) string {
	_, value, _ := strings.Cut(tag, " "+name+"=")
	ends := ">" + spaces
	if startsWithAny(value, `"'`) {
		ends, value = value[:1], value[1:]
	}
	return html.UnescapeString(value[:max(0, strings.IndexAny(value, ends))])
}
