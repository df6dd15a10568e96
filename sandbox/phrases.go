package sandbox

import "qtag/channelbase"

// say holds what the sandbox and its practice agent tell the room.
var say = struct {
	unusable, unanswered                                            channelbase.Text
	notAModel, stillNotAModel, lessons, heard, attached, who        channelbase.Text
	stream, allowed, toolFailed, remembered, recalled               channelbase.Text
	scheduled, sampleReminder, reminder, question, chosen, fileSent channelbase.Text
}{
	unusable: channelbase.Text{
		EN: "Qwen Code cannot work, most often because it has no credentials. Run qwen once and sign in with /auth, " +
			"or set OPENAI_API_KEY, OPENAI_BASE_URL and OPENAI_MODEL; then start the sandbox again. To go without a model, start it with -practice.",
		ZH: "Qwen Code 无法工作，通常是因为没有凭证。请先运行 qwen 并用 /auth 登录，" +
			"或设置 OPENAI_API_KEY、OPENAI_BASE_URL 和 OPENAI_MODEL，然后重新启动沙盒。不想用模型，可以加 -practice 启动。",
	},
	unanswered: channelbase.Text{EN: "The input ended with nobody to answer %s, so its task was stopped.", ZH: "输入已结束，没有人回应 %s，任务已停止。"},

	notAModel: channelbase.Text{
		EN: "I am a practice agent, not a model: I follow a script and run nothing. The rest is the real qtag.",
		ZH: "我是练习用的智能体，不是模型：只按脚本回答，不会执行任何命令。其余部分都是真正的 qtag。",
	},
	stillNotAModel: channelbase.Text{EN: "I am a script, not a model. Say `help` for what I can do.", ZH: "我只是脚本，不是模型。发送 `帮助` 查看我能做什么。"},
	lessons: channelbase.Text{
		EN: "- `who`: who has spoken in our shared session\n- `stream`: a slow answer that you can stop\n" +
			"- `run make test`: a command that waits for approval\n- `remember we ship on Tuesdays`, then `recall`\n" +
			"- `remind in 10s to stretch`: a scheduled task\n- `ask`, `file`: a question, a file\n- `/help`: qtag's own commands",
		ZH: "- `谁说过话`：共享会话里有哪些人发过言\n- `流式`：可以随时停止的慢速回答\n" +
			"- `运行 make test`：需要审批的命令\n- `记住我们每周二发版`，然后 `回忆`\n" +
			"- `提醒 10s 起来活动`：定时任务\n- `提问`、`发文件`：向你提问，发送文件\n- `/help`：qtag 自带的命令",
	},
	heard:    channelbase.Text{EN: "%s, you said %s.", ZH: "%s，你说的是 %s。"},
	attached: channelbase.Text{EN: "Your file was saved for me, outside the workspace.", ZH: "你的文件已为我保存在工作区之外。"},
	who:      channelbase.Text{EN: "You are %s. This group shares one session, and in it I have heard from: %s.", ZH: "你是 %s。全群共用一个会话，发过言的有：%s。"},
	stream: channelbase.Text{
		EN: "**The way of a message**\n\n1. It is on disk before DingTalk gets its ack.\n2. It waits its turn in the group's one session.\n" +
			"3. The agent is told who wrote it.\n4. A risky tool waits for `/approve`.\n5. This card changes every few seconds, to spare the call quota.\n" +
			"6. Whoever asked, or an operator, can stop it.\n7. The answer is stored, then sent until it arrives.\n",
		ZH: "**一条消息的旅程**\n\n1. 先写入磁盘，再向钉钉确认。\n2. 在全群共用的会话里排队。\n" +
			"3. 智能体会知道是谁写的。\n4. 有风险的工具要等 `/approve`。\n5. 为节省调用额度，卡片每隔几秒更新一次。\n" +
			"6. 发起人或管理员可以随时停止。\n7. 回答先存好，再发送，直到送达。\n",
	},
	allowed:        channelbase.Text{EN: "%s was allowed. A real agent would run it now; I ran nothing.", ZH: "%s 已获准。真正的智能体现在会执行它，而我什么都没有执行。"},
	toolFailed:     channelbase.Text{EN: "The tool `%s` said:\n\n%s", ZH: "工具 `%s` 返回：\n\n%s"},
	remembered:     channelbase.Text{EN: "Noted. Say `recall`, or send `/memory`.", ZH: "记下了。可以发送 `回忆` 或 `/memory` 查看。"},
	recalled:       channelbase.Text{EN: "From this group's memory:\n\n%s", ZH: "本群的记忆：\n\n%s"},
	scheduled:      channelbase.Text{EN: "I will speak up in %s. `/schedule list` shows the task.", ZH: "%s 后我会主动发言。`/schedule list` 可以查看任务。"},
	sampleReminder: channelbase.Text{EN: "stretch", ZH: "起来活动"},
	reminder:       channelbase.Text{EN: "Reminder from %s: %s", ZH: "来自 %s 的提醒：%s"},
	question:       channelbase.Text{EN: "Where should this go?", ZH: "要部署到哪个环境？"},
	chosen:         channelbase.Text{EN: "You chose %s.", ZH: "你选择了 %s。"},
	fileSent:       channelbase.Text{EN: "That is from the workspace. DingTalk takes few types of file, so it came as a zip.", ZH: "文件来自工作区。钉钉支持的文件类型有限，所以打成了 zip。"},
}
