package channelbase

// say holds everything that the channel itself posts.
var say = struct {
	empty, tooLarge, queueFull, pairUser, pairGroup                                         Text
	task, unaskedTask, sessionLost, workspaceChanged, interrupted, tooManyRuns              Text
	timedOut, agentFailed, agentUnusable, failed, refused, agentLimit, noText, cut, blocked Text
	restAsFile, fileTooLarge, fileWithheld, fileFailed                                      Text
	stop, cardStopped, cardSeeBelow, cardVoid                                               Text
	toolDenied, privatePath, noApprover, notApproved                                        Text
	commandInterrupted, commandFailed, notOperator, notYours, confirmClear, cleared         Text
	cancelled, whichTurn, nothingToCancel, retrying, whichRetry, nothingToRetry             Text
	helpIntro, helpEntry, helpAgent                                                         Text
	helpHelp, helpStatus, helpWho, helpClear, helpCancel, helpRetry                         Text
	statusRoom, statusModes, statusYou, statusCalls, statusQuota                            Text
	roleMember, roleOperator, roleAdmin                                                     Text
	whoSession, whoWorkspace, whoRunning, whoWaiting, whoIdle, whoMore                      Text
	sharedSession, privateSession, noSession                                                Text
}{
	empty:     Text{"I am here, but that message has no text. What would you like me to do?", "我在，不过这条消息没有内容。需要我做什么？"},
	tooLarge:  Text{"That message is too long: %d KiB, and the limit is %d KiB. Nothing was run.", "消息太长：%d KiB，上限为 %d KiB。没有执行任何操作。"},
	queueFull: Text{"The queue is full: %d requests are already waiting here, so this one was not taken. Please send it again later.", "队列已满：已有 %d 个请求在排队，这条没有接收。请稍后重发。"},
	pairUser:  Text{"I do not know you yet. Your pairing code is %[1]s, valid for an hour. Ask an operator to run `qtag pairing approve %[1]s`, then send your message again.", "我还不认识你。你的配对码是 %[1]s，一小时内有效。请管理员运行 `qtag pairing approve %[1]s`，然后重发消息。"},
	pairGroup: Text{"This group is not paired yet. Its pairing code is %[1]s, valid for an hour. Ask an operator to run `qtag pairing approve %[1]s`, then send your message again.", "本群尚未配对。配对码是 %[1]s，一小时内有效。请管理员运行 `qtag pairing approve %[1]s`，然后重发消息。"},

	task:             Text{"“%s” (%s)", "“%s”（%s）"},
	unaskedTask:      Text{"an automatic task", "自动任务"},
	sessionLost:      Text{"The agent no longer has our earlier conversation, so I have started a new session.", "智能体已找不到之前的对话，我开始了一个新会话。"},
	workspaceChanged: Text{"The workspace has changed, so I have started a new session.", "工作区已更换，我开始了一个新会话。"},
	interrupted:      Text{"%s was interrupted after it may have changed something, so I have not run it again. Check what it did, and send `%s` to run it again. (ref %s)", "%s被中断，且可能已做出改动，所以我没有重新执行。请先检查，再发送 `%s` 重试。（编号 %s）"},
	tooManyRuns:      Text{"%s was interrupted %d times, so I have given up on it. Send `%s` to try again. (ref %s)", "%s已被中断 %d 次，我不再自动重试。发送 `%s` 可再试一次。（编号 %s）"},

	timedOut:      Text{"%s ran out of time after %s and was stopped. Send `%s` to try again. (ref %s)", "%s超过 %s 的时限，已停止。发送 `%s` 可重试。（编号 %s）"},
	agentFailed:   Text{"The agent failed on %s. Send `%s` to try again. (ref %s)", "智能体处理%s时出错。发送 `%s` 可重试。（编号 %s）"},
	agentUnusable: Text{"The agent is not set up, so %s did not run. Whoever runs qtag will find the cause in its log; send `%s` once it is mended. (ref %s)", "智能体尚未配置好，%s没有执行。请 qtag 的维护者查看日志，修复后发送 `%s`。（编号 %s）"},
	failed:        Text{"Something went wrong, and %s failed. Send `%s` to try again. (ref %s)", "处理%s时出错。发送 `%s` 可重试。（编号 %s）"},
	refused:       Text{"The agent refused this request. (ref %s)", "智能体拒绝了这个请求。（编号 %s）"},
	agentLimit:    Text{"The agent reached its limit before it had finished. (ref %s)", "智能体在完成之前达到了上限。（编号 %s）"},
	noText:        Text{"The agent finished with no answer. (ref %s)", "智能体结束了，但没有给出回答。（编号 %s）"},
	cut:           Text{"The rest was cut: it is too long for %d messages. Ask for a shorter answer.", "其余内容已截断：超过了 %d 条消息的上限。请让我简短一些。"},
	blocked:       Text{"The platform refused to deliver one of my messages. An operator can look it up. (ref %s)", "平台拒绝发送我的一条消息，管理员可以查询。（编号 %s）"},

	restAsFile:   Text{"That is too long for the chat. The whole of it follows as %s.", "内容太长，完整内容见随后的文件 %s。"},
	fileTooLarge: Text{"I did not take %s: it is over the limit of %d MiB.", "%s 超过 %d MiB 的上限，我没有接收。"},
	fileWithheld: Text{"I cannot open %s: the platform gave me no way to download it. Try sending it to me directly.", "我打不开 %s：平台没有提供下载方式。请试着直接发给我。"},
	fileFailed:   Text{"I could not download %s. Please send it again. (ref %s)", "%s 下载失败，请重新发送。（编号 %s）"},

	stop:         Text{"Stop", "停止"},
	cardStopped:  Text{"Stopped.", "已停止。"},
	cardSeeBelow: Text{"The answer is in the next message.", "回答见下一条消息。"},
	cardVoid:     Text{"Withdrawn after a restart.", "重启后已作废。"},

	toolDenied:  Text{"I stopped, because %s was denied. (ref %s)", "%s 未获批准，我已停止。（编号 %s）"},
	privatePath: Text{"The agent may not touch qtag's own data or another room's files.", "智能体不能访问 qtag 自身的数据或其他群的文件。"},
	noApprover:  Text{"It needs approval, and approvals are not set up here.", "该操作需要审批，而这里没有启用审批。"},
	notApproved: Text{"This call was not allowed.", "此调用未获批准。"},

	commandInterrupted: Text{"The command %s was interrupted. Check whether it took effect before you send it again. (ref %s)", "命令%s被中断。请先确认是否已生效，再重新发送。（编号 %s）"},
	commandFailed:      Text{"That command failed. (ref %s)", "命令执行失败。（编号 %s）"},
	notOperator:        Text{"Only an operator can do that.", "只有管理员可以这样做。"},
	notYours:           Text{"That task is not yours alone (%s), so only an operator can do that.", "该任务不只属于你（%s），只有管理员可以这样做。"},
	confirmClear:       Text{"Everyone here shares this session. To clear it for all of them, send `%s confirm`.", "这里所有人共用这个会话。要为所有人清空，请发送 `%s confirm`。"},
	cleared:            Text{"Cleared. The next message starts a new session.", "已清空。下一条消息将开始新会话。"},

	cancelled:       Text{"Cancelled %s.", "已取消%s。"},
	whichTurn:       Text{"Several tasks are under way. See `%s`, then name one, as in `%s %s`.", "有多个任务正在进行。请先用 `%s` 查看，再指定一个，例如 `%s %s`。"},
	nothingToCancel: Text{"There is nothing to cancel.", "没有可取消的任务。"},
	retrying:        Text{"Running %s again.", "正在重新执行%s。"},
	whichRetry:      Text{"Which one? Send `%[1]s %[3]s` for %[2]s, or `%[1]s %[5]s` for %[4]s.", "要重试哪一个？发送 `%[1]s %[3]s` 重试%[2]s，或发送 `%[1]s %[5]s` 重试%[4]s。"},
	nothingToRetry:  Text{"There is nothing to retry.", "没有可重试的任务。"},

	helpIntro:  Text{"Mention me with a request and I will work on it. I answer these commands at once:", "@我并说明需求，我就会处理。以下命令会立即响应："},
	helpEntry:  Text{"- `%s`: %s", "- `%s`：%s"},
	helpAgent:  Text{"the agent's own command", "智能体自带的命令"},
	helpHelp:   Text{"this list", "显示本列表"},
	helpStatus: Text{"how things stand here", "查看当前状态"},
	helpWho:    Text{"the session, whose task is running, and the queue", "查看会话、正在执行的任务和队列"},
	helpClear:  Text{"start a new session", "开始新会话"},
	helpCancel: Text{"cancel your task; an operator can cancel anyone's", "取消自己的任务；管理员可取消任何人的任务"},
	helpRetry:  Text{"run a failed or interrupted task again", "重新执行失败或中断的任务"},

	statusRoom:  Text{"- Here: %d running, %d waiting, %d undelivered", "- 本会话：%d 个执行中，%d 个排队中，%d 条未送达"},
	statusModes: Text{"- Scope `%s`, dispatch `%s`, approval mode `%s`", "- 会话范围 `%s`，调度方式 `%s`，审批模式 `%s`"},
	statusYou:   Text{"- You: %s, %s", "- 你：%s，%s"},
	statusCalls: Text{"- Platform calls this month: %d", "- 本月平台调用：%d 次"},
	statusQuota: Text{"- Platform calls this month: %d of %d", "- 本月平台调用：%d / %d 次"},

	roleMember:   Text{"a member", "成员"},
	roleOperator: Text{"an operator", "操作员"},
	roleAdmin:    Text{"an admin", "管理员"},

	whoSession:   Text{"- Session: %s, %s", "- 会话：%s，%s"},
	whoWorkspace: Text{"- Workspace: %s", "- 工作区：%s"},
	whoRunning:   Text{"- Running: %s, ref %s, asked %s ago", "- 执行中：%s，编号 %s，%s 前提出"},
	whoWaiting:   Text{"- Waiting: %s, ref %s, asked %s ago", "- 排队中：%s，编号 %s，%s 前提出"},
	whoIdle:      Text{"- Nothing is running or waiting.", "- 没有执行中或排队中的任务。"},
	whoMore:      Text{"- And %d more.", "- 还有 %d 个。"},

	sharedSession:  Text{"shared by everyone here", "所有人共用"},
	privateSession: Text{"yours alone", "仅你使用"},
	noSession:      Text{"not started", "尚未开始"},
}
