package governor

import "qtag/channelbase"

// approvalSay holds everything that approvals post.
var approvalSay = struct {
	request, task, taskOf, howToVote, howToDeny                              channelbase.Text
	howLocally, tooLong, deadline, minutes, seconds                          channelbase.Text
	anOperator, anApprover, someApprovers, notTheAsker, approveButton        channelbase.Text
	denyButton                                                               channelbase.Text
	outcome, outcomeApproved, outcomeDenied, outcomeAnswered, outcomeTimeout channelbase.Text
	outcomeNeverShown, outcomeVoid, counted                                  channelbase.Text
	ruleDenies, unattended, noOperator, tooFewApprovers, onlyTheAsker        channelbase.Text
	unknown, nothingOpen, closed, several, maybeAnother                      channelbase.Text
	choice, notAnID, notOperator, notApprover, selfApproval                  channelbase.Text
	votedAlready, blind, notShown                                            channelbase.Text
	question, howToAnswer, howToChoose, howToChooseSeveral, needsAnswer      channelbase.Text
	notAQuestion, notYourQuestion, noAnswer, chooseOne, noSuchOption         channelbase.Text
	numberOrLabel                                                            channelbase.Text
	helpApprove, helpDeny, helpAnswer                                        channelbase.Text
}{
	request:       channelbase.Text{EN: "**Request %s** from %s needs approval:", ZH: "**请求 %s**（来自 %s）需要审批："},
	task:          channelbase.Text{EN: "the automatic task %s", ZH: "自动任务 %s"},
	taskOf:        channelbase.Text{EN: "%s, set by %s", ZH: "%s，由 %s 设置"},
	howToVote:     channelbase.Text{EN: "Send `%s` or `%s`. It takes %s.", ZH: "请发送 `%s` 或 `%s`。需要%s批准。"},
	howToDeny:     channelbase.Text{EN: "Whoever runs qtag can read it in full and approve it with `qtag approve %s`. To deny it, send `%s`.", ZH: "qtag 的运维人员可以查看全文，并用 `qtag approve %s` 批准。要拒绝，请发送 `%s`。"},
	howLocally:    channelbase.Text{EN: "Only whoever runs qtag can decide this, with `qtag approve %[1]s` or `qtag deny %[1]s`.", ZH: "只有 qtag 的运维人员可以用 `qtag approve %[1]s` 或 `qtag deny %[1]s` 处理。"},
	tooLong:       channelbase.Text{EN: "It starts %s, and is too long to post in full (%d KiB), so it cannot be approved from chat.", ZH: "开头是 %s，内容太长（%d KiB），无法完整发出，因此不能在聊天中批准。"},
	deadline:      channelbase.Text{EN: "No answer within %s is a denial.", ZH: "%s内无人回应即视为拒绝。"},
	minutes:       channelbase.Text{EN: "%d min", ZH: "%d 分钟"},
	seconds:       channelbase.Text{EN: "%g s", ZH: "%g 秒"},
	anOperator:    channelbase.Text{EN: "an operator", ZH: "一位管理员"},
	anApprover:    channelbase.Text{EN: "one of the listed approvers", ZH: "一位指定审批人"},
	someApprovers: channelbase.Text{EN: "%d of the listed approvers", ZH: " %d 位指定审批人"},
	notTheAsker:   channelbase.Text{EN: "%s, other than whoever asked", ZH: "%s（发起人除外）"},
	approveButton: channelbase.Text{EN: "Approve", ZH: "批准"},
	denyButton:    channelbase.Text{EN: "Deny", ZH: "拒绝"},

	outcome:           channelbase.Text{EN: "%s: %s.", ZH: "%s：%s。"},
	outcomeApproved:   channelbase.Text{EN: "approved by %s", ZH: "%s 已批准"},
	outcomeDenied:     channelbase.Text{EN: "denied by %s", ZH: "%s 已拒绝"},
	outcomeAnswered:   channelbase.Text{EN: "answered by %s", ZH: "%s 已回答"},
	outcomeTimeout:    channelbase.Text{EN: "timed out after %s", ZH: "已超时（%s）"},
	outcomeNeverShown: channelbase.Text{EN: "could not be delivered", ZH: "未能送达"},
	outcomeVoid:       channelbase.Text{EN: "withdrawn, as its task was stopped or restarted", ZH: "任务已停止或重启，请求作废"},
	counted:           channelbase.Text{EN: "%s: %d of %d approvals so far.", ZH: "%s：已有 %d 票批准，共需 %d 票。"},

	ruleDenies:      channelbase.Text{EN: "A rule here forbids that (%s).", ZH: "这里的规则禁止该操作（%s）。"},
	unattended:      channelbase.Text{EN: "It needs a person's say, and nobody attends an automatic task. An `allow=` on the job, or an approval rule, would let a command run.", ZH: "该操作需要人工确认，而自动任务无人值守。可以为任务添加 `allow=`，或添加审批规则来放行命令。"},
	noOperator:      channelbase.Text{EN: "It needs approval, and nobody here is an operator. Ask in a group that has one, or have yourself added to `admins`.", ZH: "该操作需要审批，而这里没有管理员。请在有管理员的群里提出，或申请加入 `admins`。"},
	tooFewApprovers: channelbase.Text{EN: "It needs approval by %d of the listed approvers, and not that many can vote here.", ZH: "该操作需要 %d 位指定审批人批准，而这里能投票的人数不足。"},
	onlyTheAsker:    channelbase.Text{EN: "It needs approval from someone other than whoever asked, and there are not enough others here who may approve.", ZH: "该操作需要发起人以外的人批准，而这里没有足够的其他审批人。"},

	unknown:      channelbase.Text{EN: "There is no request %s here.", ZH: "这里没有请求 %s。"},
	nothingOpen:  channelbase.Text{EN: "Nothing is waiting for an answer here.", ZH: "这里没有等待处理的请求。"},
	closed:       channelbase.Text{EN: "%s is over already: %s.", ZH: "%s 已经结束：%s。"},
	several:      channelbase.Text{EN: "Several requests are open, so that did not count. Name one:", ZH: "有多个请求在等待，这条未生效。请指定一个："},
	maybeAnother: channelbase.Text{EN: "That may have been meant for an earlier request, so it did not count. If you mean this one, name it:", ZH: "这条可能是针对之前的请求，因此未生效。如果是指下面这个，请带上编号："},
	choice:       channelbase.Text{EN: "- `%s %s`: %s", ZH: "- `%s %s`：%s"},
	notAnID:      channelbase.Text{EN: "%s is not the id of a request, so nothing was approved. Send `%s` alone, or with the id.", ZH: "%s 不是请求编号，没有批准任何操作。请只发送 `%s`，或带上编号。"},
	notOperator:  channelbase.Text{EN: "Only an operator can decide %s.", ZH: "只有管理员可以处理 %s。"},
	notApprover:  channelbase.Text{EN: "Only the listed approvers can decide %s.", ZH: "只有指定审批人可以处理 %s。"},
	selfApproval: channelbase.Text{EN: "You asked for %s, so someone else has to approve it.", ZH: "%s 是你发起的，需要由其他人批准。"},
	votedAlready: channelbase.Text{EN: "You have approved %s already. It has %d of %d approvals.", ZH: "你已经批准过 %s。目前 %d 票，共需 %d 票。"},
	blind:        channelbase.Text{EN: "%[1]s was too long to post, so it cannot be approved from chat. Whoever runs qtag can use `qtag approve %[1]s`.", ZH: "%[1]s 太长，未能完整发出，不能在聊天中批准。qtag 的运维人员可以使用 `qtag approve %[1]s`。"},
	notShown:     channelbase.Text{EN: "%s has not been posted in full yet. Read it first, then vote again.", ZH: "%s 尚未完整发出。请看完后再投票。"},

	question:           channelbase.Text{EN: "**Question %s** from the agent, for %s:", ZH: "**问题 %s**（智能体向 %s 提问）："},
	howToAnswer:        channelbase.Text{EN: "Send `%s` with your answer, or `%s`.", ZH: "请发送 `%s` 加上你的回答，或发送 `%s`。"},
	howToChoose:        channelbase.Text{EN: "Send `%s` with a number or your own words, or `%s`.", ZH: "请发送 `%s` 加上序号或你的回答，或发送 `%s`。"},
	howToChooseSeveral: channelbase.Text{EN: "Send `%s` with one or more numbers or your own words, or `%s`.", ZH: "请发送 `%s` 加上一个或多个序号或你的回答，或发送 `%s`。"},
	needsAnswer:        channelbase.Text{EN: "%s is a question, so it takes an answer rather than approval.", ZH: "%s 是一个问题，需要回答，而不是批准。"},
	notAQuestion:       channelbase.Text{EN: "%s is not a question. Approve it or deny it.", ZH: "%s 不是问题，请批准或拒绝。"},
	notYourQuestion:    channelbase.Text{EN: "%s is for whoever asked, or an operator, to answer.", ZH: "%s 只能由发起人或管理员回答。"},
	noAnswer:           channelbase.Text{EN: "The answer is missing. Put it after the command.", ZH: "缺少回答内容，请写在命令后面。"},
	chooseOne:          channelbase.Text{EN: "That question takes one option.", ZH: "这个问题只能选一项。"},
	noSuchOption:       channelbase.Text{EN: "There is no option %[1]d. To answer with that number, put it in quotes: \"%[1]d\".", ZH: "没有第 %[1]d 项。如果回答就是这个数字，请加引号：\"%[1]d\"。"},
	numberOrLabel:      channelbase.Text{EN: "That could mean two options. Answer `#%[1]d` for option number %[1]d, or \"%[1]d\", in quotes, for the value.", ZH: "这可能指两个选项。选第 %[1]d 项请回答 `#%[1]d`；指数值请加引号：\"%[1]d\"。"},

	helpApprove: channelbase.Text{EN: "let the agent do what it asked, this once", ZH: "批准智能体的请求（仅此一次）"},
	helpDeny:    channelbase.Text{EN: "refuse what the agent asked", ZH: "拒绝智能体的请求"},
	helpAnswer:  channelbase.Text{EN: "answer the agent's question", ZH: "回答智能体的提问"},
}
