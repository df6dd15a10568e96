package scheduler

import (
	"strings"
	"unicode"

	"qtag/internal/typed"
	"qtag/scheduler/internal/when"
)

// parseSpec reads `"<time>" [options] <prompt>`. Options may also lead the time.
func parseSpec(args string) (spec Spec, err error) {
	rest, err := spec.readOptions(args)
	if err != nil {
		return spec, err
	}
	if spec.When, rest, err = when.Cut(rest); err != nil {
		return spec, badTime(err)
	}
	if spec.Prompt, err = spec.readOptions(strings.TrimLeft(strings.TrimPrefix(rest, ": "), ",，： ")); err != nil {
		return spec, err
	}
	if err := checkPrompt(spec.Prompt); err != nil { // which bounds the search below
		return spec, err
	}
	return spec, spec.checkStrayOptions()
}

// checkStrayOptions refuses a prompt that holds what was meant as an option. Left
// there, a zone would have the job fire at the wrong hour.
func (spec *Spec) checkStrayOptions() error {
	isZone := func(text string) bool {
		_, err := when.Zone(text)
		return err == nil && text != "" && spec.Zone == ""
	}
	first, _ := typed.Cut(spec.Prompt)
	if i := strings.IndexAny(first, "=:"); i > 0 {
		_, slip := typed.Nearest(first[:i], []string{"timezone", "label", "allow", "workdays"})
		if slip && first[i] == '=' || isZone(first[i+1:]) {
			return badJob(say.notAnOption.With(quote(first)))
		}
	}
	for i, r := range spec.Prompt {
		if r != ' ' && r != '\n' {
			continue
		}
		last := spec.Prompt[i+1:]
		if name, rest, ok := cutOption(last); ok {
			if _, after, quoted := typed.Quoted(rest); name == optionZone && isZone(rest) || name == optionAllow && quoted && after == "" {
				return badJob(say.lateOption.With(quote(last)))
			}
		}
	}
	return nil
}

type option int

const (
	optionZone option = iota
	optionLabel
	optionAllow
)

// cutOption reads "name=" from the front of text.
func cutOption(text string) (name option, rest string, ok bool) {
	const longestName = 32
	equals := strings.IndexAny(text[:min(len(text), longestName)], "=＝")
	if equals < 0 {
		return 0, text, false
	}
	rest = strings.TrimSpace(strings.TrimPrefix(strings.TrimPrefix(text[equals:], "="), "＝"))
	switch strings.TrimPrefix(typed.Fold(text[:equals]), "--") {
	case "tz", "timezone", "zone", "时区":
		return optionZone, rest, true
	case "label", "标签", "名称":
		return optionLabel, rest, true
	case "allow", "允许":
		return optionAllow, rest, true
	}
	return 0, text, false
}

// readOptions takes the options from the front of text, and returns the rest.
func (spec *Spec) readOptions(text string) (string, error) {
	for {
		if word, rest := typed.Cut(text); word == "workdays" || word == "--workdays" || word == "工作日" {
			spec.Workdays, text = true, rest
			continue
		}
		name, rest, ok := cutOption(text)
		if !ok {
			return text, nil
		}
		value, rest, quoted := typed.Quoted(rest)
		if !quoted {
			end := strings.IndexFunc(rest+" ", unicode.IsSpace)
			value, rest = rest[:end], strings.TrimSpace(rest[end:])
		}
		// Where a pattern with no quotes ends is a guess, and rights are not guessed at.
		if strings.TrimSpace(value) == "" || !quoted && (name == optionAllow || strings.IndexAny(value, `"“”'‘’「`) == 0) {
			return "", badJob(say.optionValue.With(quote(text)))
		}
		switch text = rest; name {
		case optionZone:
			spec.Zone = value
		case optionLabel:
			spec.Label = value
		case optionAllow:
			spec.Allow = append(spec.Allow, strings.TrimSpace(strings.NewReplacer("＊", "*", "\u3000", " ", "\u00a0", " ").Replace(value)))
		}
	}
}
