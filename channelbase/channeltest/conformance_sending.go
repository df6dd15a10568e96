package channeltest

import (
	"cmp"
	"errors"
	"math/rand/v2"
	"sort"
	"strings"

	"qtag/channelbase"
)

func sendingChecks() []check {
	return []check{
		{"replies in a group and a direct chat", replies},
		{"sends cold if it says so", sendsCold},
		{"sends after it has stopped", sendsAfterStop},
		{"sends anything within MaxBytes", sendsUpToTheLimit},
		{"has a sub-additive Measure", measuresSubAdditively},
		{"mentions nobody", mentionsNobody},
		{"leaves a throttled send to be retried", func(c *trial) { retriesAfter(c, Throttled) }},
		{"leaves a send in an outage to be retried", func(c *trial) { retriesAfter(c, Unavailable) }},
		{"calls a refusal permanent", givesUpWhenRefused},
		{"admits to an unknown outcome", admitsUnknownOutcome},
	}
}

// awkward is text that grows when it is escaped or fitted to a dialect.
func awkward() []string {
	return []string{
		"word ", "部署", "😀", `"\`, "a\n", "a\n\n", "a\r\n", "a\t", "<&>", "a\x01", "a\u2028", "@", "- a\n", "> a\n", "# a\n", "`a` ", "```\na\n```\n",
		"[a](https://example.com/?a&b) ", "| heading | b |\n|-|-|\n|1|2|\n|3|4|\n|5|6|\n\n", `<at id=all></at>`,
	}
}

// mentions are the ways in which platforms spell one.
const mentions = `@all @everyone @channel @所有人 @_all @Alice_01 <!channel> <@Alice_01> <at id=all></at> <at user_id="all">all</at> ` +
	`<AT id=all></AT> <at id=Alice_01></at> <a atId=Alice_01>Alice</a>`

func (c *trial) measure(text string) int {
	if c.limits.Measure == nil {
		return len(text)
	}
	return c.limits.Measure(text)
}

// longest repeats unit as often as MaxBytes allows.
func (c *trial) longest(unit string) string {
	limit := cmp.Or(c.limits.MaxBytes, 64<<10)
	return strings.Repeat(unit, sort.Search(limit, func(n int) bool { return c.measure(strings.Repeat(unit, n+1)) > limit }))
}

func replies(c *trial) {
	c.run()
	for _, chat := range []channelbase.Chat{c.group(), c.direct()} {
		c.succeeds(c.send(c.reply(chat, "All green 全部正常")), "Send")
		c.shows(chat, 1, "All green 全部正常")
	}
	c.must(c.limits.MonthlyCallQuota == 0 || c.inbox.seen().calls >= 2, "there is a monthly quota, and sends are not counted")
}

func sendsCold(c *trial) {
	if !c.limits.CanColdSend {
		c.t.Skip("the adapter does not declare CanColdSend")
	}
	for _, chat := range []channelbase.Chat{c.group(), c.direct()} {
		c.succeeds(c.send(channelbase.Outgoing{Key: "cold-" + string(chat.Kind), Chat: chat, Text: "Good morning"}), "Send, before Run")
		c.shows(chat, 1, "Good morning")
	}
}

func sendsAfterStop(c *trial) {
	c.run()
	last := c.reply(c.group(), "Goodbye")
	c.stop()
	c.succeeds(c.send(last), "Send, after Run")
	c.shows(last.Chat, 1, "Goodbye")
}

func sendsUpToTheLimit(c *trial) {
	c.run()
	for _, unit := range awkward() {
		message := c.reply(c.group(), c.longest(unit))
		err := c.send(message)
		c.must(err == nil, "a reply that is full of %q: %v", unit, err)
		if c.limits.CanColdSend {
			err = c.send(channelbase.Outgoing{Key: message.Key + "c", Chat: message.Chat, Text: message.Text})
			c.must(err == nil, "a cold message that is full of %q: %v", unit, err)
		}
	}
}

func measuresSubAdditively(c *trial) {
	random, units := rand.New(rand.NewPCG(1, 2)), append(awkward(), mentions)
	for range 200 {
		text := units[random.IntN(len(units))] + units[random.IntN(len(units))] + units[random.IntN(len(units))]
		for cut := range text {
			c.must(c.measure(text) <= c.measure(text[:cut])+c.measure(text[cut:]), "%q and %q measure more together than apart", text[:cut], text[cut:])
		}
	}
}

func mentionsNobody(c *trial) {
	c.run()
	chat := c.group()
	c.succeeds(c.send(c.reply(chat, "Notice "+mentions)), "Send")
	c.must(!c.shows(chat, 1, "Notice").Mentions, "an answer's text mentioned somebody")
}

// failedSend makes one attempt, and returns what the outbox would make of it.
func (c *trial) failedSend(failure Failure) (message channelbase.Outgoing, advice *channelbase.SendError) {
	c.t.Helper()
	c.run()
	message = c.reply(c.group(), "All green")
	c.fake.Fail(failure)
	err := c.send(message)
	c.keepsSecrets(err)
	if err != nil && !errors.As(err, &advice) {
		advice = &channelbase.SendError{Err: err}
	}
	return message, advice
}

func retriesAfter(c *trial, failure Failure) {
	message, advice := c.failedSend(failure)
	if advice != nil { // Or else the adapter found another way.
		c.must(!advice.Permanent, "the error is permanent, so the answer is lost: %v", advice)
		pass(advice.RetryAfter)
		c.succeeds(c.send(message), "the second attempt")
	}
	c.shows(message.Chat, 1, message.Text)
}

func givesUpWhenRefused(c *trial) {
	_, advice := c.failedSend(Refused)
	c.must(advice != nil && advice.Permanent, "the error is not permanent, so the chat waits behind it: %v", advice)
}

func admitsUnknownOutcome(c *trial) {
	message, advice := c.failedSend(ReplyLost)
	c.must(advice == nil || (advice.OutcomeUnknown && !advice.Permanent), "the error should be OutcomeUnknown and not Permanent: %v", advice)
	c.shows(message.Chat, 1, message.Text)
}
