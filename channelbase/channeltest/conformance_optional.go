package channeltest

import (
	"bytes"
	"io"
	"net/http"
	"strings"
	"time"

	"qtag/channelbase"
)

func optionalChecks() []check {
	return []check{
		{"adds and removes a reaction", reacts},
		{"streams an answer into one card", streamsAnswer},
		{"passes on a click of a question", asksQuestion},
		{"downloads an attachment", downloads},
		{"sends files and pictures", sendsFiles},
	}
}

// begin skips the check unless the adapter is an A, and then runs the adapter.
func begin[A, F any](c *trial) (adapter A, fake F) {
	c.t.Helper()
	adapter, ok := c.adapter.(A)
	if !ok {
		c.t.Skipf("the adapter is no %T", &adapter)
	}
	fake, ok = c.fake.(F)
	c.must(ok, "the adapter is a %T, so its fake must be a %T", &adapter, &fake)
	c.run()
	return adapter, fake
}

func reacts(c *trial) {
	reactor, fake := begin[channelbase.Reactor, ReactionFake](c)
	asked := c.heard(c.say(c.group(), "hello").ID)
	handle, err := reactor.React(c.t.Context(), asked.Chat, asked.ID, channelbase.Chinese)
	c.succeeds(err, "React")
	c.must(fake.Reacted(asked.ID), "React left no mark")
	c.succeeds(reactor.Unreact(c.t.Context(), asked.Chat, asked.ID, handle), "Unreact")
	c.must(!fake.Reacted(asked.ID), "Unreact left the mark")
}

// postCard returns the card's key, and the way to change it.
func (c *trial) postCard(poster channelbase.CardPoster, chat channelbase.Chat, card channelbase.Card) (key string, update func(channelbase.Card)) {
	c.t.Helper()
	message := c.reply(chat, "")
	handle, err := poster.PostCard(c.t.Context(), message, card)
	c.succeeds(err, "PostCard")
	return message.Key, func(card channelbase.Card) {
		c.t.Helper()
		pass(time.Minute)
		c.succeeds(poster.UpdateCard(c.t.Context(), message, handle, card), "UpdateCard")
	}
}

func (c *trial) clicks(fake CardFake, chat channelbase.Chat, key string, button int) {
	c.t.Helper()
	before := len(c.inbox.seen().clicks)
	c.succeeds(fake.Click(chat.ID, button, "Bob_02"), "clicking")
	pass(time.Second)
	clicks := c.inbox.seen().clicks[before:]
	c.must(len(clicks) == 1 && clicks[0].Card == key && clicks[0].Button == button && clicks[0].User == "Bob_02",
		"Bob_02 pressed button %d of card %q, and the inbox got %+v", button, key, clicks)
}

func streamsAnswer(c *trial) {
	poster, fake := begin[channelbase.CardPoster, CardFake](c)
	for end, chat := range map[channelbase.CardState]channelbase.Chat{channelbase.CardDone: c.group(), channelbase.CardFailed: c.direct()} {
		card := channelbase.Card{Kind: channelbase.CardAnswer, State: channelbase.CardLive, Buttons: []channelbase.CardButton{{Label: "Stop", Danger: true}}}
		key, update := c.postCard(poster, chat, card)
		c.must(c.shows(chat, 1, "").Buttons == 1, "a live answer has no stop button")

		card.Text, card.Status = "Draft "+mentions, "Reading "+mentions
		update(card)
		c.shows(chat, 1, "Reading")
		c.must(!c.shows(chat, 1, "Draft").Mentions, "a card's text mentioned somebody")
		c.clicks(fake, chat, key, 0)

		card.Text = c.longest("部署 \"ok\"\n")
		update(card)
		update(channelbase.Card{Kind: card.Kind, State: end, Text: "All green"})
		closed := c.shows(chat, 1, "All green")
		c.must(closed.Buttons == 0 && !strings.Contains(closed.Text, "Reading"), "a closed answer still has its button or its status: %+v", closed)
	}
}

func asksQuestion(c *trial) {
	poster, fake := begin[channelbase.CardPoster, CardFake](c)
	chat := c.group()
	card := channelbase.Card{
		Kind: channelbase.CardQuestion, State: channelbase.CardLive, Text: "Deploy now",
		Buttons: []channelbase.CardButton{{Label: "Allow"}, {Label: "Always allow"}, {Label: "Deny", Danger: true}},
	}
	key, update := c.postCard(poster, chat, card)
	c.must(c.shows(chat, 1, card.Text).Buttons == len(card.Buttons), "a question lacks some of its buttons")
	for button := range card.Buttons {
		c.clicks(fake, chat, key, button)
	}
	card.State, card.Status, card.Buttons = channelbase.CardDone, "Denied by Bob", nil
	update(card)
	c.shows(chat, 1, card.Text)
	c.must(c.shows(chat, 1, card.Status).Buttons == 0, "a closed question still has buttons")
}

// binary is larger than a reply that an adapter would read whole.
func binary(start string) []byte {
	return append([]byte(start), bytes.Repeat([]byte("\x00\xff\r\n--"), 1<<20)...)
}

func downloads(c *trial) {
	downloader, fake := begin[channelbase.Downloader, FileFake](c)
	message, content := c.message(c.direct(), ""), binary("%PDF-")
	c.succeeds(fake.Share(message, "季度 report.pdf", content), "sharing a file")
	got := c.heard(message.ID)
	c.must(len(got.Attachments) == 1 && got.Attachments[0].Name == "季度 report.pdf", "a file arrived as %+v", got.Attachments)

	body, err := downloader.Download(c.t.Context(), got.Chat, got.Attachments[0])
	c.succeeds(err, "Download")
	defer body.Close()
	read, err := io.ReadAll(body)
	c.succeeds(err, "reading the download")
	c.must(bytes.Equal(read, content), "the download differs from the file")

	_, err = downloader.Download(c.t.Context(), got.Chat, channelbase.Attachment{Name: "gone.pdf", Handle: got.Attachments[0].Handle + "x"})
	c.must(err != nil, "a download that the platform refused is no error")
	c.keepsSecrets(err)
}

func sendsFiles(c *trial) {
	sender, _ := begin[channelbase.FileSender, Fake](c)
	c.must(c.limits.MaxFileBytes > 0, "a FileSender must declare MaxFileBytes")
	for _, chat := range []channelbase.Chat{c.group(), c.direct()} {
		for i, file := range []struct{ name, start string }{{`季度 "report".pdf`, "%PDF-"}, {"chart.png", "\x89PNG\r\n\x1a\n"}, {"answer.md", "# Answer"}, {"Makefile", "all:"}} {
			content := []byte(file.start + "\r\n--\r\n")
			_, err := sender.SendFile(c.t.Context(), c.reply(chat, ""), channelbase.File{
				Name: file.name, MediaType: http.DetectContentType(content), Content: io.NewSectionReader(bytes.NewReader(content), 0, int64(len(content))),
			})
			c.succeeds(err, "SendFile of "+file.name)
			// It may be inside an archive, where the platform takes few types.
			c.must(bytes.Contains(c.shows(chat, i+1, "").File, content), "%s did not arrive whole", file.name)
		}
	}
}
