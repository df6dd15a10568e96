package scheduler

import (
	"qtag/channelbase"
	"qtag/scheduler/internal/when"
)

type phrase = channelbase.Text

// say is all that the scheduler says in chats.
var say = struct {
	help, usage phrase

	name, theHost, once, recurring, onWorkdays, added, enabled, shown, shownDisabled            phrase
	disabled, cancelled, running, runningOnce, nextTimes, mayRun, wasDenied, agentPrompt, setBy phrase
	history, lastRun, neverRun, lastOK, lastError, lastSkipped, noJobs, listed, stateNext       phrase
	stateDisabled                                                                               phrase

	willWait, willSkip, overQuota, noColdSend, didNotRun, autoDisabled, quiet, notAllowed, cwdChanged phrase
	creatorGone, overlap, unsent, withdrawn, noYear, noCalendar                                       phrase

	noRoom, noPrompt, longPrompt, past, workdaysOnce, optionValue, lateOption, badPattern, manyPatterns phrase
	notAnOption                                                                                         phrase
	mayNotAllow, tooMany, noID, noSuchJob, ambiguous, notYours, unattended                              phrase

	badTime map[when.Problem]phrase
}{
	help: phrase{EN: "run a prompt at set times", ZH: "定时执行任务"},
	usage: phrase{
		EN: "- `%[1]s \"0 9 * * 1-5\" post the open PRs` repeats (minute, hour, day, month, weekday)\n" +
			"- `%[1]s \"@in 30m\" check the build` or `\"@once 2027-03-01 09:00\"` runs once\n" +
			"- Options go before the prompt: `tz=Asia/Shanghai`, `label=\"PR list\"`, `workdays`, `allow=\"gh pr list *\"`\n" +
			"- `%[1]s list`, and `show`, `run`, `disable`, `enable` or `cancel` with a job's id",
		ZH: "- `%[1]s \"0 9 * * 1-5\" 列出未合并的 PR` 重复执行（分 时 日 月 周）\n" +
			"- `%[1]s \"@in 30m\" 检查构建` 或 `\"@once 2027-03-01 09:00\"` 只执行一次\n" +
			"- 选项写在任务内容之前：`时区=Asia/Shanghai`、`标签=\"PR 列表\"`、`工作日`、`允许=\"gh pr list *\"`\n" +
			"- `%[1]s 列表`；`查看`、`运行`、`停用`、`启用`、`取消` 后面跟任务编号",
	},

	name:          phrase{EN: "%s “%s”", ZH: "%s「%s」"},
	theHost:       phrase{EN: "the host", ZH: "宿主程序"},
	once:          phrase{EN: "once, on %s (%s)", ZH: "仅一次，%s（%s）"},
	recurring:     phrase{EN: "%s (%s)", ZH: "%s（%s）"},
	onWorkdays:    phrase{EN: "%s on working days (%s)", ZH: "%s，仅工作日（%s）"},
	added:         phrase{EN: "Scheduled %s: %s.", ZH: "已创建定时任务 %s：%s。"},
	enabled:       phrase{EN: "Enabled %s: %s.", ZH: "已启用定时任务 %s：%s。"},
	shown:         phrase{EN: "Job %s: %s.", ZH: "定时任务 %s：%s。"},
	shownDisabled: phrase{EN: "Job %s is disabled: %s.", ZH: "定时任务 %s 已停用：%s。"},
	disabled:      phrase{EN: "Disabled %s. %s turns it back on.", ZH: "已停用定时任务 %s。发送 %s 可重新启用。"},
	cancelled:     phrase{EN: "Cancelled %s.", ZH: "已取消定时任务 %s。"},
	running:       phrase{EN: "Running %s now.", ZH: "立即运行 %s。"},
	runningOnce:   phrase{EN: "Running %s now, instead of at its time.", ZH: "立即运行 %s，到原定时间不再执行。"},
	nextTimes:     phrase{EN: "Next:", ZH: "接下来的执行时间："},
	mayRun:        phrase{EN: "It may run these commands with no approval:", ZH: "它可以不经审批运行以下命令："},
	wasDenied:     phrase{EN: "It was denied:", ZH: "以下操作被拒绝："},
	agentPrompt:   phrase{EN: "The agent set it for %s. It will be asked: %s", ZH: "由智能体代 %s 创建。届时的任务内容：%s"},
	setBy:         phrase{EN: "Set by %s on %s. Its prompt:", ZH: "由 %s 创建于 %s。任务内容："},
	history:       phrase{EN: "Last fired %s (ref %s). Runs: %d. Failures in a row: %d.", ZH: "上次触发：%s（编号 %s）。共运行 %d 次，连续失败 %d 次。"},
	lastRun:       phrase{EN: "Last result: %s", ZH: "上次结果：%s"},
	neverRun:      phrase{EN: "none yet", ZH: "暂无"},
	lastOK:        phrase{EN: "ok", ZH: "成功"},
	lastError:     phrase{EN: "error, %s", ZH: "失败，%s"},
	lastSkipped:   phrase{EN: "skipped, %s", ZH: "已跳过，%s"},
	noJobs:        phrase{EN: "There are no scheduled jobs here.", ZH: "这里还没有定时任务。"},
	listed:        phrase{EN: "- %s: %s; %s; by %s; last result: %s", ZH: "- %s：%s；%s；创建者 %s；上次结果：%s"},
	stateNext:     phrase{EN: "next %s", ZH: "下次 %s"},
	stateDisabled: phrase{EN: "disabled", ZH: "已停用"},

	willWait: phrase{EN: "Note: it will wait. %s", ZH: "注意：它会推迟执行。%s"},
	willSkip: phrase{EN: "Note: as things stand, its next run will be skipped. %s", ZH: "注意：按目前的设置，它的下一次执行会被跳过。%s"},
	overQuota: phrase{
		EN: "Note: jobs alone may now post about %d messages a month, and the platform allows %d calls.",
		ZH: "注意：仅定时任务每月就可能发送约 %d 条消息，而平台每月只允许 %d 次调用。",
	},
	noColdSend: phrase{
		EN: "This bot can only reply (adapter cannot cold-send), so a job here will fail.",
		ZH: "这个机器人只能回复、不能主动发消息，定时任务在这里会失败。",
	},
	didNotRun: phrase{EN: "Job %s did not run. %s", ZH: "定时任务 %s 未执行。%s"},
	autoDisabled: phrase{
		EN: "Job %s failed %d times in a row and is now disabled. Last cause: %s\n\n%s turns it back on.",
		ZH: "定时任务 %s 已连续失败 %d 次，现已停用。最近的原因：%s\n\n发送 %s 可重新启用。",
	},
	quiet:      phrase{EN: "It is quiet hours here until %s.", ZH: "这里处于免打扰时段，到 %s 结束。"},
	notAllowed: phrase{EN: "This chat is not on the list of those where the bot may act unasked.", ZH: "本会话不在允许机器人主动发言的名单中。"},
	cwdChanged: phrase{
		EN: "The workspace has changed since the job was set. %s runs it in the new one.",
		ZH: "任务创建后工作目录已变更。发送 %s 可改在新目录中执行。",
	},
	creatorGone: phrase{EN: "Its creator may no longer use the bot here.", ZH: "它的创建者已无权在这里使用机器人。"},
	overlap:     phrase{EN: "Its last run (ref %s) is not over.", ZH: "上一次执行（编号 %s）还没有结束。"},
	unsent:      phrase{EN: "The answer of its last run (ref %s) has yet to be delivered.", ZH: "上一次执行（编号 %s）的结果还没有送达。"},
	withdrawn:   phrase{EN: "The job was cancelled or disabled while this run was queued.", ZH: "排队期间任务已被取消或停用。"},
	noYear: phrase{
		EN: "The calendar of working days does not cover %d. Whoever runs the bot can add that year.",
		ZH: "工作日日历不包含 %d 年，请管理员补充。",
	},
	noCalendar: phrase{
		EN: "`workdays` needs a calendar of holidays, and the settings name none.",
		ZH: "“工作日”需要节假日日历，但设置中没有 `calendar`。",
	},

	noRoom: phrase{EN: "A job needs a channel's name and a chat's id.", ZH: "定时任务需要渠道名称和会话 ID。"},
	noPrompt: phrase{
		EN: "Say what to do after the time, as in `\"0 9 * * 1-5\" post the open PRs`.",
		ZH: "请在时间后面写上任务内容，例如 `\"0 9 * * 1-5\" 列出未合并的 PR`。",
	},
	longPrompt: phrase{EN: "That prompt has %d characters, and a job's may have %d.", ZH: "任务内容有 %d 个字符，上限是 %d 个。"},
	past: phrase{
		EN: "%s (%s) has already passed. Give a later time, such as `\"@once %s 09:00\"` or `\"@in 30m\"`.",
		ZH: "%s（%s）已经过去了。请给一个将来的时间，例如 `\"@once %s 09:00\"` 或 `\"@in 30m\"`。",
	},
	workdaysOnce: phrase{EN: "`workdays` goes with a repeating time, such as `\"0 9 * * *\"`.", ZH: "“工作日”只能用于重复的时间，例如 `\"0 9 * * *\"`。"},
	optionValue: phrase{
		EN: "The option in %s needs a value in quotes, as in `label=\"PR list\"` or `allow=\"gh pr list *\"`.",
		ZH: "%s 中的选项需要一个带引号的值，例如 `label=\"PR 列表\"` 或 `allow=\"gh pr list *\"`。",
	},
	notAnOption: phrase{
		EN: "%s is not an option. Write them as in `tz=Asia/Shanghai label=\"PR list\" allow=\"gh pr list *\" workdays`.",
		ZH: "%s 不是选项。可用的选项有 `tz=Asia/Shanghai`、`label=\"PR 列表\"`、`allow=\"gh pr list *\"` 和 `workdays`。",
	},
	lateOption: phrase{
		EN: "Put %s before the prompt, as in `\"0 9 * * *\" tz=Asia/Shanghai post the open PRs`.",
		ZH: "请把 %s 写在任务内容之前，例如 `\"0 9 * * *\" tz=Asia/Shanghai 列出未合并的 PR`。",
	},
	badPattern: phrase{
		EN: "%s cannot be allowed: %s. A pattern looks like `gh pr list *`.",
		ZH: "不能允许 %s：%s。正确的写法如 `gh pr list *`。",
	},
	manyPatterns: phrase{EN: "A job may allow %d patterns, of %d characters each.", ZH: "一个任务最多允许 %d 条命令，每条最多 %d 个字符。"},
	mayNotAllow: phrase{
		EN: "Only someone who may approve commands here can set, run or enable a job with `allow`.",
		ZH: "只有在这里有审批权的人才能创建、运行或启用带 `allow` 的任务。",
	},
	tooMany: phrase{
		EN: "This chat already has %d jobs, which is the limit. Cancel one first.",
		ZH: "本会话已有 %d 个定时任务，达到上限。请先取消一个。",
	},
	noID:       phrase{EN: "Say which job, by its id or the start of it. `list` shows them.", ZH: "请给出任务编号或它的开头几位，可用 `list` 查看。"},
	noSuchJob:  phrase{EN: "There is no job %s here.", ZH: "这里没有编号为 %s 的定时任务。"},
	ambiguous:  phrase{EN: "Several jobs start with %s. Give more of the id.", ZH: "有多个任务的编号以 %s 开头，请多写几位。"},
	notYours:   phrase{EN: "That job was set by %s. Only they or an operator can change it.", ZH: "这个任务由 %s 创建，只有本人或管理员可以修改。"},
	unattended: phrase{EN: "Scheduled tasks can be reached only in a turn that a member asked for.", ZH: "只有成员发起的对话才能操作定时任务。"},

	badTime: map[when.Problem]phrase{
		when.FieldCount: {
			EN: "%s does not have five fields: minute, hour, day, month and weekday, with no seconds or year. Example: `\"0 9 * * 1-5\"` is 09:00, Monday to Friday.",
			ZH: "%s 不是五个字段（分 时 日 月 周，不含秒和年）。例如 `\"0 9 * * 1-5\"` 表示周一到周五 09:00。",
		},
		when.BadMinute: {
			EN: "%s is not a minute: use 0 to 59, in a list, rising range or step if you like. Example: `\"0 9 * * 1-5\"` is 09:00, Monday to Friday.",
			ZH: "%s 不是有效的分钟：应为 0 到 59，可用列表、递增范围或步长。例如 `\"0 9 * * 1-5\"` 表示周一到周五 09:00。",
		},
		when.BadHour: {
			EN: "%s is not an hour: use 0 to 23, in a list, rising range or step if you like. Example: `\"0 9 * * 1-5\"` is 09:00, Monday to Friday.",
			ZH: "%s 不是有效的小时：应为 0 到 23，可用列表、递增范围或步长。例如 `\"0 9 * * 1-5\"` 表示周一到周五 09:00。",
		},
		when.BadDay: {
			EN: "%s is not a day of the month: use 1 to 31, or L for the last. Example: `\"0 9 * * 1-5\"` is 09:00, Monday to Friday.",
			ZH: "%s 不是有效的日期：应为 1 到 31，L 表示月末。例如 `\"0 9 * * 1-5\"` 表示周一到周五 09:00。",
		},
		when.BadMonth: {
			EN: "%s is not a month: use 1 to 12, or JAN to DEC. Example: `\"0 9 * * 1-5\"` is 09:00, Monday to Friday.",
			ZH: "%s 不是有效的月份：应为 1 到 12 或 JAN 到 DEC。例如 `\"0 9 * * 1-5\"` 表示周一到周五 09:00。",
		},
		when.BadWeekday: {
			EN: "%s is not a day of the week: use 0 to 7 (both are Sunday), or MON to SUN. Example: `\"0 9 * * 1-5\"` is 09:00, Monday to Friday.",
			ZH: "%s 不是有效的星期：应为 0 到 7（0 和 7 都是周日）或 MON 到 SUN。例如 `\"0 9 * * 1-5\"` 表示周一到周五 09:00。",
		},
		when.Never: {
			EN: "%s never comes, since that month has no such day. Example: `\"0 9 L 2 *\"` is the last day of February.",
			ZH: "%s 永远不会到来，那个月没有这一天。例如 `\"0 9 L 2 *\"` 表示二月的最后一天。",
		},
		when.BadDate: {
			EN: "%s is not a date with a time of day. Put the year first. Example: `\"@once 2027-03-01 09:00\"`.",
			ZH: "%s 不是完整的日期和时间，年份要写在最前。例如 `\"@once 2027-03-01 09:00\"`。",
		},
		when.NoSuchDate: {
			EN: "There is no such date or time as %s. Example: `\"@once 2027-03-01 09:00\"`.",
			ZH: "%s 这个日期或时间不存在。例如 `\"@once 2027-03-01 09:00\"`。",
		},
		when.BadDelay: {
			EN: "%s is not a delay of a second or more, with its unit. Example: `\"@in 30m\"`, `\"@in 1h30m\"` or `\"@in 2d\"`.",
			ZH: "%s 不是有效的时长（需带单位，至少一秒）。例如 `\"@in 30m\"`、`\"@in 1h30m\"` 或 `\"@in 2天\"`。",
		},
		when.TooFar: {
			EN: "%s is more than a hundred years away. Example: `\"@once 2027-03-01 09:00\"`.",
			ZH: "%s 在一百年以后。例如 `\"@once 2027-03-01 09:00\"`。",
		},
		when.UnknownForm: {
			EN: "%s is not a time. Example: `\"0 9 * * 1-5\"`, `\"@once 2027-03-01 09:00\"` or `\"@in 30m\"`.",
			ZH: "%s 不是有效的时间。例如 `\"0 9 * * 1-5\"`、`\"@once 2027-03-01 09:00\"` 或 `\"@in 30m\"`。",
		},
		when.UnknownZone: {
			EN: "%s is not a known time zone. Example: `tz=Asia/Shanghai` or `tz=UTC+8`.",
			ZH: "%s 不是已知的时区。例如 `tz=Asia/Shanghai` 或 `tz=UTC+8`。",
		},
		when.NeedsQuotes: {
			EN: "%s does not start with a clear time. Put the time in quotes; cron has five fields. Example: `\"0 9 * * 1-5\" post the open PRs`, or `\"@in 30m\" check the build`.",
			ZH: "无法从 %s 中确定时间。请给时间加上引号，cron 是五个字段。例如 `\"0 9 * * 1-5\" 列出未合并的 PR` 或 `\"@in 30m\" 检查构建`。",
		},
	},
}
