package sandbox

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"

	"qtag/acp/acptest"
	"qtag/channelbase"
	"qtag/internal/markdown"
	"qtag/internal/typed"
)

// streamPace gives the streamed answer several of DingTalk's frames, and time to stop it.
const streamPace = time.Second

// exercise is one message to the practice agent.
type exercise struct {
	*acptest.Turn
	member, text string
	attachments  int
	language     channelbase.Language
}

// lesson is something that the practice agent does when a message starts with its word.
type lesson struct {
	words []string
	run   func(e exercise, rest string)
}

func lessons() []lesson {
	return []lesson{
		{[]string{"help", "帮助"}, func(e exercise, _ string) { e.reply(channelbase.Paragraphs(say.notAModel, say.lessons)) }},
		{[]string{"who", "谁说过话"}, exercise.who},
		{[]string{"stream", "流式"}, exercise.stream},
		{[]string{"run", "运行", "执行"}, exercise.shell},
		{[]string{"remember", "记住"}, exercise.remember},
		{[]string{"recall", "回忆"}, exercise.recall},
		{[]string{"remind", "schedule", "提醒"}, exercise.remind},
		{[]string{"ask", "提问"}, exercise.ask},
		{[]string{"file", "发文件"}, exercise.sendFile},
	}
}

func lessonFor(text string) (found lesson, rest string, ok bool) {
	const punctuation = ":：,，.。!！?？ \u3000"
	first, afterFirst := typed.Cut(text)
	for _, l := range lessons() {
		for _, word := range l.words {
			if rest, ok := strings.CutPrefix(text, word); ok && hasHan(word) { // Chinese puts no space after it.
				return l, strings.TrimLeft(rest, punctuation), true
			}
			if strings.TrimRight(first, punctuation) == word {
				return l, afterFirst, true
			}
		}
	}
	return lesson{}, "", false
}

func hasHan(text string) bool {
	return strings.ContainsFunc(text, func(r rune) bool { return unicode.Is(unicode.Han, r) })
}

// qtag escapes whatever else in a prompt could pass for these markers.
var (
	memberMarker = regexp.MustCompile(`(?m)^\[([^\]\n]+)\] \(id: [^)\n]*\) (?:\[Replying to: "(?:[^"\\]|\\.)*"\] )?`)
	jobMarker    = regexp.MustCompile(`(?m)^\[Scheduled task "[^"\n]*" set by ([^\]\n]*)\] `)
	delay        = regexp.MustCompile(`(?i)^(?:me |us |我)?(?:in )?(?:(\d+) ?([smh])(?:ec(?:ond)?s?|in(?:ute)?s?|ours?)?\b)?\s*(?:to )?`)
)

// read finds the last message in a prompt that has this marker.
func read(t *acptest.Turn, marker *regexp.Regexp) (e exercise, ok bool) {
	found := marker.FindAllStringSubmatchIndex(t.Prompt, -1)
	if found == nil {
		return e, false
	}
	at := found[len(found)-1]
	text, notes, _ := strings.Cut(t.Prompt[at[1]:], "\n[qtag]")
	e = exercise{Turn: t, member: t.Prompt[at[2]:at[3]], text: trim(text), attachments: strings.Count(notes, "Attached,")}
	if hasHan(e.text) {
		e.language = channelbase.Chinese
	}
	return e, true
}

// practise is the practice agent's script.
func practise(t *acptest.Turn) {
	if e, ok := read(t, jobMarker); ok {
		e.reply(say.reminder.With(markdown.Escape(e.member), markdown.Escape(e.text)))
	} else if e, ok := read(t, memberMarker); !ok {
		t.Say(channelbase.NoReply)
	} else if l, rest, ok := lessonFor(e.text); ok {
		l.run(e, rest)
	} else {
		e.echo()
	}
}

func (e exercise) reply(text channelbase.Text) { e.Say(text.In(e.language)) }

func (e exercise) echo() {
	const quoted = 500
	parts := []channelbase.Text{say.heard.With(markdown.Escape(e.member), markdown.Code(markdown.Excerpt(cmp.Or(e.text, emptyCard), quoted)))}
	if e.attachments > 0 {
		parts = append(parts, say.attached)
	}
	if len(e.History) == 0 {
		parts = append(parts, say.notAModel, say.lessons)
	} else {
		parts = append(parts, say.stillNotAModel)
	}
	e.reply(channelbase.Paragraphs(parts...))
}

func (e exercise) who(string) {
	var members []string
	for _, marker := range memberMarker.FindAllStringSubmatch(strings.Join(e.History, "\n")+"\n"+e.Prompt, -1) {
		if name := markdown.Escape(marker[1]); !slices.Contains(members, name) {
			members = append(members, name)
		}
	}
	e.reply(say.who.With(markdown.Escape(e.member), strings.Join(members, ", ")))
}

func (e exercise) stream(string) {
	for line := range strings.Lines(say.stream.In(e.language)) {
		if e.Say(line); line != "\n" {
			e.Sleep(streamPace)
		}
	}
}

func (e exercise) shell(command string) {
	command = cmp.Or(command, "make test")
	e.Use(acptest.Shell(command))
	e.reply(say.allowed.With(markdown.Code(markdown.Excerpt(command, 200))))
}

// call uses one of qtag's tools, and says what went wrong if anything did.
func (e exercise) call(tool string, arguments map[string]any) (result string, ok bool) {
	result, err := e.CallMCP(channelbase.ToolServer, tool, arguments)
	if err != nil {
		e.reply(say.toolFailed.With(tool, markdown.Block(err.Error())))
	}
	return result, err == nil
}

func (e exercise) remember(fact string) {
	if _, ok := e.call("remember", map[string]any{"fact": strings.TrimPrefix(fact, "that ")}); ok {
		e.reply(say.remembered)
	}
}

func (e exercise) recall(words string) {
	if notes, ok := e.call("recall", map[string]any{"query": words}); ok {
		e.reply(say.recalled.With(markdown.Block(notes)))
	}
}

func (e exercise) remind(rest string) {
	when, parts := "10s", delay.FindStringSubmatch(rest)
	if parts[1] != "" {
		when = parts[1] + strings.ToLower(parts[2])
	}
	prompt := cmp.Or(rest[len(parts[0]):], say.sampleReminder.In(e.language))
	if _, ok := e.call("schedule_task", map[string]any{"cron": "@in " + when, "prompt": prompt}); ok {
		e.reply(say.scheduled.With(when))
	}
}

func (e exercise) ask(string) {
	e.reply(say.chosen.With(markdown.Code(e.Ask(say.question.In(e.language), "staging", "production"))))
}

func (e exercise) sendFile(string) {
	if _, ok := e.call("send_file", map[string]any{"path": sampleName}); ok {
		e.reply(say.fileSent)
	}
}
