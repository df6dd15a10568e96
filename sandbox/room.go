package sandbox

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"

	"qtag/channelbase"
	"qtag/dingtalk/dingtalktest"
	"qtag/internal/fakekit"
	"qtag/internal/typed"
)

// room is the group, as the page and the terminal share it.
type room struct {
	platform *dingtalktest.Platform
	terminal *terminal
	watch    *watch
	practice bool
	// items is all that the page shows. It lasts as long as its readers do.
	items  *fakekit.Journal[item]
	serial atomic.Int64
	// unusable says that a turn has failed because the agent cannot work at all.
	unusable atomic.Bool

	mu    sync.Mutex
	names map[string]string // by member id
	files map[string]*dingtalktest.File
}

// item is a message on the page, a later state of one, or a reaction to one.
type item struct {
	ID   string   `json:"id"`
	Kind itemKind `json:"kind"`
	// Name is the member who spoke.
	Name string `json:"name,omitempty"`
	// Text is plain. HTML is the bot's markdown, made safe.
	Text    string            `json:"text,omitempty"`
	HTML    string            `json:"html,omitempty"`
	File    *fileLink         `json:"file,omitempty"`
	Status  string            `json:"status,omitempty"`
	Live    bool              `json:"live,omitempty"`
	Failed  bool              `json:"failed,omitempty"`
	Buttons []string          `json:"buttons,omitempty"`
	Advice  *channelbase.Text `json:"advice,omitempty"`
}

type itemKind string

const (
	kindSaid     itemKind = "said"
	kindPost     itemKind = "post"
	kindAnswer   itemKind = "answer"
	kindQuestion itemKind = "question"
	kindReaction itemKind = "reaction"
	kindAdvice   itemKind = "advice"
)

type fileLink struct {
	ID    string `json:"id"`
	Name  string `json:"name"`
	Size  int    `json:"size"`
	Image bool   `json:"image"`
}

const firstMember = "Alice"

func newRoom(platform *dingtalktest.Platform, term *terminal, practice bool) *room {
	r := &room{
		platform: platform, terminal: term, practice: practice, items: fakekit.NewJournal[item](context.Background()),
		names: map[string]string{"alice": firstMember, "bob": "Bob"}, files: map[string]*dingtalktest.File{},
	}
	r.watch = &watch{onUnusable: r.adviseOnAgent, requests: map[channelbase.TurnID]*request{}}
	return r
}

func (r *room) newID() string { return strconv.FormatInt(r.serial.Add(1), 10) }

// member makes one person of a name in any case or width, known by its first spelling.
func (r *room) member(name string) (id, spelling string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	id = typed.Fold(name)
	r.names[id] = cmp.Or(r.names[id], name)
	return id, r.names[id]
}

// say returns once the bot has stored the message.
func (r *room) say(ctx context.Context, name, text string, file *dingtalktest.File) error {
	message := dingtalktest.Message{Group: string(Group), Title: "Sandbox", Text: withoutMention(text)}
	message.Sender, message.Nick = r.member(name)
	if file != nil && file.Image {
		message.File = file
	} else {
		message.QuotedFile = file // the only way that a file reaches a robot in a group
	}
	said, err := r.platform.Say(message)
	if err == nil {
		_, err = r.platform.WaitAck(ctx, said.Frame)
	}
	return err
}

func (r *room) click(name, card string, button int) error {
	id, _ := r.member(name)
	_, err := r.platform.Click(dingtalktest.Click{Card: card, Button: button, Sender: id})
	return err
}

// follow shows what happens on the platform, until ctx ends or the output breaks.
func (r *room) follow(ctx context.Context) error {
	printed := map[string]bool{} // cards
	for event := range r.platform.Events(ctx) {
		var posted string
		switch e := event.(type) {
		case dingtalktest.Said:
			r.items.Add(item{ID: e.ID, Kind: kindSaid, Name: e.Nick, Text: e.Text, File: r.keep(cmp.Or(e.File, e.QuotedFile))})
		case dingtalktest.Reaction:
			r.items.Add(item{ID: e.Message, Kind: kindReaction, Text: e.Label, Live: !e.Removed})
		case dingtalktest.Post:
			posted = r.showPost(e)
		case dingtalktest.Card:
			// A terminal cannot redraw: it gets a question as it opens and an answer as it ends.
			if text := r.showCard(e); e.Live == e.Question && !printed[e.ID] {
				printed[e.ID], posted = true, text
			}
		}
		if err := r.terminal.print(posted); err != nil {
			return fmt.Errorf("sandbox: write an answer: %w", err)
		}
		r.watch.shown(posted)
	}
	return nil
}

func (r *room) showPost(post dingtalktest.Post) (text string) {
	text = fromDialect(post.Text, postBreak)
	file := r.keep(post.File)
	r.items.Add(item{ID: r.newID(), Kind: kindPost, HTML: toHTML(text), File: file})
	if file != nil {
		return fmt.Sprintf("[file %s, %d bytes]", file.Name, file.Size)
	}
	return text
}

func (r *room) showCard(card dingtalktest.Card) (text string) {
	if text = fromDialect(card.Text, cardBreak); text == emptyCard {
		text = ""
	}
	shown := item{ID: card.ID, Kind: kindQuestion, HTML: toHTML(text), Live: card.Live, Failed: card.Failed, Buttons: card.Buttons}
	if !card.Question {
		shown.Kind, shown.Status = kindAnswer, card.Status
	}
	r.items.Add(shown)
	return cmp.Or(text, card.Status)
}

func (r *room) keep(file *dingtalktest.File) *fileLink {
	if file == nil {
		return nil
	}
	link := &fileLink{ID: r.newID(), Name: cmp.Or(file.Name, "image"), Size: len(file.Content), Image: isPicture(file.Content)}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.files[link.ID] = file
	return link
}

func (r *room) file(id string) *dingtalktest.File {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.files[id]
}

func (r *room) adviseOnAgent() {
	if !r.unusable.Swap(true) {
		r.items.Add(item{ID: r.newID(), Kind: kindAdvice, Advice: new(say.unusable)})
		r.terminal.notify("%s", say.unusable.EN)
	}
}
