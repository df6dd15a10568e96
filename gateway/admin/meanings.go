package admin

import (
	"context"
	"net/http"

	"qtag/channelbase"
	"qtag/governor"
	"qtag/scheduler"
)

// ListReasons puts in words the reasons that rooms, turns and jobs carry.
var ListReasons = Operation[Reader, map[channelbase.Reason]string]{http.MethodGet, "/workspace/reasons", (*service).reasons}

// Reader says how explanations are to be worded.
type Reader struct {
	// Language is "zh" for Chinese. The default is English.
	Language channelbase.Language `json:"language,omitempty"`
}

func (*service) reasons(_ context.Context, in Reader) (map[channelbase.Reason]string, error) {
	worded := map[channelbase.Reason]string{}
	for reason, meaning := range meanings {
		worded[reason] = meaning.In(in.Language)
	}
	return worded, nil
}

// meanings put reasons in words, with the remedy where an operator has one.
var meanings = map[channelbase.Reason]channelbase.Text{
	channelbase.ReasonGroupsDisabled:   {EN: `groupPolicy is "disabled", as it is by default`, ZH: `groupPolicy 为 "disabled"（默认值）`},
	channelbase.ReasonNotAllowlisted:   {EN: "the group's id is not a key of groups", ZH: "该群的 ID 不在 groups 中"},
	channelbase.ReasonDMDisabled:       {EN: `dmPolicy is "disabled"`, ZH: `dmPolicy 为 "disabled"`},
	channelbase.ReasonMentionRequired:  {EN: "the message did not mention the bot; see requireMention", ZH: "消息没有 @ 机器人；见 requireMention"},
	channelbase.ReasonSenderNotAllowed: {EN: "the sender is not in allowedUsers; see senderPolicy", ZH: "发送者不在 allowedUsers 中；见 senderPolicy"},
	channelbase.ReasonStranger:         {EN: "the sender has not spoken in any admitted group, and is not in allowedUsers", ZH: "发送者未在任何已准入的群里发过言，也不在 allowedUsers 中"},
	channelbase.ReasonPairingRequired:  {EN: "a pairing code awaits approval; see qtag pairing list", ZH: "配对码等待批准；见 qtag pairing list"},
	channelbase.ReasonRemoved:          {EN: "the bot was removed from the chat", ZH: "机器人已被移出该会话"},
	channelbase.ReasonNoChatID:         {EN: "the platform gave no chat id", ZH: "平台没有提供会话 ID"},
	channelbase.ReasonUnreadable:       {EN: "qtag cannot read this kind of message", ZH: "qtag 无法读取这类消息"},
	channelbase.ReasonEmpty:            {EN: "the message was empty", ZH: "消息为空"},
	channelbase.ReasonTooLarge:         {EN: "the message was over the size limit", ZH: "消息超过了大小限制"},
	channelbase.ReasonQueueFull:        {EN: "the room's queue was full", ZH: "该会话的队列已满"},
	channelbase.ReasonNotOperator:      {EN: "the command needs an operator; see admins", ZH: "该命令需要管理员权限；见 admins"},
	channelbase.ReasonCancelled:        {EN: "somebody cancelled it", ZH: "被人取消"},
	channelbase.ReasonSteered:          {EN: "the sender's next message replaced it; see dispatchMode", ZH: "被发送者的下一条消息取代；见 dispatchMode"},
	channelbase.ReasonTimedOut:         {EN: "it ran past turnTimeout", ZH: "运行时间超过了 turnTimeout"},
	channelbase.ReasonSideEffects:      {EN: "it was interrupted after starting a tool with side effects; /retry runs it again", ZH: "在启动有副作用的工具后被中断；可用 /retry 重新运行"},
	channelbase.ReasonTooManyRuns:      {EN: "it was interrupted three times", ZH: "被中断了三次"},
	channelbase.ReasonNoReply:          {EN: "the agent had nothing to post", ZH: "智能体没有要发送的内容"},
	channelbase.ReasonNoText:           {EN: "the agent ended with no text", ZH: "智能体结束时没有输出文本"},
	channelbase.ReasonToolDenied:       {EN: "the agent stopped when a tool was denied", ZH: "工具被拒绝后智能体停止了"},
	channelbase.ReasonRefusal:          {EN: "the model refused", ZH: "模型拒绝回答"},
	channelbase.ReasonAgentLimit:       {EN: "the agent reached a limit of its own", ZH: "智能体达到了自身的限制"},
	channelbase.ReasonAgentError:       {EN: "the agent reported an error", ZH: "智能体报告了错误"},
	channelbase.ReasonError:            {EN: "a fault in qtag, its store or a hook; the log has more", ZH: "qtag、存储或钩子出现故障；详见日志"},
	governor.ReasonPaused:              {EN: "the room, its channel or everything was paused", ZH: "该会话、其通道或整个网关已暂停"},
	governor.ReasonBudget:              {EN: "a budget was spent; see qtag budget", ZH: "预算已用完；见 qtag budget"},
	scheduler.ReasonQuietHours:         {EN: "it fell in the quiet hours", ZH: "处于免打扰时段"},
	scheduler.ReasonNotAllowed:         {EN: "the room is not among those that may be addressed unasked", ZH: "该会话不在允许主动发言的名单中"},
	scheduler.ReasonOverlap:            {EN: "the job's previous run had not finished", ZH: "该任务的上一次运行尚未结束"},
	scheduler.ReasonUnsent:             {EN: "the job's previous answer had not been sent", ZH: "该任务的上一条回答尚未发出"},
	scheduler.ReasonFailing:            {EN: "the job failed too many times in a row", ZH: "该任务连续失败次数过多"},
}

// say is the wording of findings.
var say = struct {
	notRunning, link, agentFailing, shutOut, unsent, everything, paused, spent, vote, jobFailed channelbase.Text
}{
	notRunning:   channelbase.Text{EN: "The gateway is not running.", ZH: "网关没有运行。"},
	link:         channelbase.Text{EN: "The link of %s is %s. %s", ZH: "%s 的连接状态为 %s。%s"},
	agentFailing: channelbase.Text{EN: "The agent is failing: %s", ZH: "智能体出现故障：%s"},
	shutOut:      channelbase.Text{EN: "The room was shut out at its last message: %s.", ZH: "该会话的最近一条消息未获准入：%s。"},
	unsent:       channelbase.Text{EN: "Messages to the room are waiting to be sent.", ZH: "有发往该会话的消息等待发送。"},
	everything:   channelbase.Text{EN: "everything", ZH: "全部通道"},
	paused:       channelbase.Text{EN: "%s paused %s. %s", ZH: "%s 暂停了 %s。%s"},
	spent:        channelbase.Text{EN: "The %s budget is spent until %s.", ZH: "%s 预算已用完，将于 %s 重置。"},
	vote:         channelbase.Text{EN: "%s waits for a vote on %s: %s", ZH: "%s 正在等待 %s 的审批：%s"},
	jobFailed:    channelbase.Text{EN: "The last run of job %s was %q: %s", ZH: "定时任务 %s 上次运行的结果为 %q：%s"},
}
