package governor

import (
	"strings"

	"github.com/dustin/go-humanize"

	"qtag/channelbase"
	"qtag/internal/markdown"
)

var budgetSay = struct {
	help, usage, none, today, heading                    channelbase.Text
	process, channel, room, member, job                  channelbase.Text
	line, tokens, estimatedPart, extraPart, unpricedPart channelbase.Text
	declined, declinedAdvice, declinedTogether           channelbase.Text
	alert, onlyEstimate, noPrice, unnamedModel           channelbase.Text
	toppedUp, notAdmin, notChannelAdmin, notAdminOfAll   channelbase.Text
	which, notSet, unknown, badAmount                    channelbase.Text
}{
	help: channelbase.Text{EN: "show spend and budgets; admins can top one up", ZH: "查看用量和预算；管理员可追加额度"},
	usage: channelbase.Text{
		EN: "To top up: `%s topup <amount>`, then optionally `room`, `channel`, `process`, `member <id>` or `job <id>`.",
		ZH: "追加额度：`%s topup <数额>`，后面可加 `room`、`channel`、`process`、`member <id>` 或 `job <id>`。",
	},
	none:    channelbase.Text{EN: "No budget applies here.", ZH: "这里没有设置预算。"},
	today:   channelbase.Text{EN: "Spent here today: %s%s.", ZH: "本会话今日用量：%s%s。"},
	heading: channelbase.Text{EN: "Budgets:", ZH: "预算："},

	process: channelbase.Text{EN: "All channels", ZH: "全部渠道"},
	channel: channelbase.Text{EN: "This channel", ZH: "本渠道"},
	room:    channelbase.Text{EN: "This room", ZH: "本会话"},
	member:  channelbase.Text{EN: "Member %s (%s)", ZH: "成员 %s（%s）"},
	job:     channelbase.Text{EN: "Job %s", ZH: "定时任务 %s"},

	line:          channelbase.Text{EN: "- %s: %s of %s (%d%%)%s; resets %s", ZH: "- %s：已用 %s，额度 %s（%d%%）%s；%s 重置"},
	tokens:        channelbase.Text{EN: "%s tokens", ZH: "%s tokens"},
	estimatedPart: channelbase.Text{EN: ", of which %s estimated", ZH: "，其中 %s 为估算"},
	extraPart:     channelbase.Text{EN: ", with a top-up of %s", ZH: "，含追加额度 %s"},
	unpricedPart:  channelbase.Text{EN: ", not counting %s that have no price", ZH: "，另有 %s 没有单价，未计入"},

	declined:       channelbase.Text{EN: "This was not run, because a budget is used up.", ZH: "预算已用完，本次请求未执行。"},
	declinedAdvice: channelbase.Text{EN: "Ask again after the reset, or an admin can use `%s topup`.", ZH: "请在重置后再试，或请管理员使用 `%s topup` 追加额度。"},
	declinedTogether: channelbase.Text{
		EN: "Several members' messages were taken together. Anyone who is not named above can send theirs again now.",
		ZH: "本次合并了多位成员的消息。未在上面列出的成员现在就可以重新发送。",
	},

	alert: channelbase.Text{EN: "Budget alert, %d%% reached:", ZH: "预算提醒，已达 %d%%："},
	onlyEstimate: channelbase.Text{
		EN: "An estimate only warns: nothing is declined unless the agent reports the usage.",
		ZH: "估算仅作提醒：只有智能体上报的用量才会导致请求被拒绝。",
	},
	noPrice: channelbase.Text{
		EN: "There is no price for %s in `prices`, so its tokens are counted but a budget in dollars declines nothing for them.",
		ZH: "`prices` 中没有 %s 的单价，因此只统计 token，美元预算不会因这部分用量拒绝请求。",
	},
	unnamedModel: channelbase.Text{EN: "the agent's model", ZH: "当前模型"},

	toppedUp: channelbase.Text{EN: "Added %s for this window.", ZH: "已为本周期追加 %s。"},
	notAdmin: channelbase.Text{EN: "Only a member of `admins` can top up a budget.", ZH: "只有 `admins` 中的成员可以追加额度。"},
	notChannelAdmin: channelbase.Text{
		EN: "Other rooms share that budget, so only one of the channel's own `admins` can top it up.",
		ZH: "该预算与其他会话共用，只有渠道级 `admins` 中的成员可以追加。",
	},
	notAdminOfAll: channelbase.Text{
		EN: "All channels share that budget, so only an admin of every channel, or whoever runs qtag, can top it up.",
		ZH: "该预算由全部渠道共用，只有每个渠道的管理员都包含的成员或 qtag 的运维人员可以追加。",
	},
	which:  channelbase.Text{EN: "Say which budget you mean.", ZH: "请指明要追加哪一项预算。"},
	notSet: channelbase.Text{EN: "There is no %s budget here.", ZH: "这里没有 %s 预算。"},
	unknown: channelbase.Text{
		EN: "No %s with the id %s has spent anything in this window. Copy the id from the refusal; a name will not do.",
		ZH: "本周期内没有 %s %s 的用量。请从拒绝消息中复制 id，不能用名字。",
	},
	badAmount: channelbase.Text{
		EN: "That budget counts %s. Give an amount above zero, such as `500k` for tokens or `$5` for dollars.",
		ZH: "该预算的单位是 %s。请给出大于零的数额，例如 token 写 `50万`，美元写 `$5`。",
	},
}

// show writes the side of an amount that the unit counts.
func (u BudgetUnit) show(a Amount) channelbase.Text {
	if u != UnitUSD {
		return budgetSay.tokens.With(humanize.Comma(a.Tokens))
	}
	// Cents are enough, unless they would hide most of a small sum.
	if cent := Dollar / 100; a.Cost >= Dollar {
		a.Cost -= a.Cost % cent
	}
	return channelbase.Verbatim("$" + a.Cost.String())
}

func (s Spend) total() Amount {
	return Amount{s.Reported.Tokens + s.Estimated.Tokens, s.Reported.Cost + s.Estimated.Cost}
}

// line describes a balance, naming its member if they are among known.
func (b Balance) line(known ...channelbase.Member) channelbase.Text {
	member := channelbase.Member{ID: channelbase.UserID(b.Subject)}
	for _, candidate := range known {
		if candidate.ID == member.ID {
			member = candidate
		}
	}
	owner := map[BudgetScope]channelbase.Text{
		BudgetProcess: budgetSay.process, BudgetChannel: budgetSay.channel, BudgetRoom: budgetSay.room,
		BudgetMember: budgetSay.member.With(member.Markdown(), markdown.Code(b.Subject)), BudgetJob: budgetSay.job.With(markdown.Code(b.Subject)),
	}[b.Scope]
	notes := b.notes(b.Unit)
	if b.Unit.of(b.TopUp) > 0 {
		notes = budgetJoin(notes, budgetSay.extraPart.With(b.Unit.show(b.TopUp)))
	}
	layout := "2006-01-02 15:04 MST"
	if b.End.Second() != 0 {
		layout = "2006-01-02 15:04:05 MST"
	}
	return budgetSay.line.With(owner, b.Unit.show(b.total()), b.Unit.show(b.Allowance()), b.Percent(), notes, b.End.Format(layout))
}

// notes say how much of a sum is uncertain.
func (s Spend) notes(unit BudgetUnit) (notes channelbase.Text) {
	if unit.of(s.Estimated) > 0 {
		notes = budgetSay.estimatedPart.With(unit.show(s.Estimated))
	}
	if unit == UnitUSD && s.Unpriced > 0 {
		notes = budgetJoin(notes, budgetSay.unpricedPart.With(UnitTokens.show(Amount{Tokens: s.Unpriced})))
	}
	return notes
}

func budgetJoin(a, b channelbase.Text) channelbase.Text {
	return channelbase.Verbatim("%s%s").With(a, b)
}

// event fills in an event's figures.
func (b Balance) event(event channelbase.Event) channelbase.Event {
	event.Reason, event.Detail = channelbase.Reason(b.Scope), strings.TrimPrefix(b.line().EN, "- ")
	return event
}

func (b Balance) toppedUp(event channelbase.Event, extra Amount) channelbase.Event {
	event = b.event(event)
	event.Kind, event.Detail = EventBudgetToppedUp, budgetSay.toppedUp.With(b.Unit.show(extra)).EN+" "+event.Detail
	return event
}
