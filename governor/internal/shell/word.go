package shell

import (
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// word is an argument with its quotes and escapes removed.
type word struct {
	// pieces is its text, cut at each unquoted *.
	pieces []string
	// computed says that it holds a variable or a substitution, left out of pieces.
	computed bool
	// expands says that it holds a glob, braces or a tilde, kept in pieces.
	expands bool
}

func (w word) text() string { return strings.Join(w.pieces, "*") }

type wordReader struct {
	word
	piece  strings.Builder
	braces bool
}

func readWord(source *syntax.Word) word {
	var r wordReader
	r.parts(source.Parts, false)
	r.pieces = append(r.pieces, r.piece.String())
	// Braces with no list or range in them, as in HEAD@{1}, are only text.
	r.expands = r.expands || r.braces && (strings.Contains(r.text(), ",") || strings.Contains(r.text(), ".."))
	return r.word
}

func (r *wordReader) parts(parts []syntax.WordPart, quoted bool) {
	for _, part := range parts {
		switch part := part.(type) {
		case *syntax.Lit:
			r.literal(part.Value, quoted)
		case *syntax.SglQuoted:
			r.computed = r.computed || part.Dollar
			r.piece.WriteString(part.Value)
		case *syntax.DblQuoted:
			r.computed = r.computed || part.Dollar
			r.parts(part.Parts, true)
		default:
			r.computed = true
		}
	}
}

func (r *wordReader) literal(text string, quoted bool) {
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\' && i+1 < len(text) && (!quoted || strings.IndexByte("$`\"\\", text[i+1]) >= 0):
			i++
		case c == '$':
			r.computed = true
		case quoted:
		case c == '*':
			r.pieces, r.expands = append(r.pieces, r.piece.String()), true
			r.piece.Reset()
			continue
		case c == '?', c == '[', c == '~' && (i == 0 || text[i-1] == '=' || text[i-1] == ':'):
			r.expands = true
		case c == '{':
			r.braces = true
		}
		r.piece.WriteByte(text[i])
	}
}
