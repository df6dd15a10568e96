package memory

import "qtag/channelbase"

type phrasebook struct {
	helpRemember, helpMemory, helpForget                                         channelbase.Text
	remembered, alreadyKnown, noFact, credential, tooLarge, full                 channelbase.Text
	notUTF8, conflict, noMemory, unattended                                      channelbase.Text
	forgot, alreadyGone, noSuchEntry, forgetUsage, notYours                      channelbase.Text
	empty, listed, listedPage, matches, noMatch, entry, credit, byHand, theAgent channelbase.Text
	confirmClear, cleared                                                        channelbase.Text
	compacting, compactingOwn, compactRunning, nothingToCompact                  channelbase.Text
	compacted, compactedNothing, compactedEarlier, compactMore, compactFailed    channelbase.Text
}

// say is everything that this package says in a chat.
var say = phrasebook{
	helpRemember: channelbase.Text{EN: "add a fact to this chat's memory", ZH: "把一条信息存入本会话的记忆"},
	helpMemory:   channelbase.Text{EN: "list, search, compact or clear this chat's memory", ZH: "查看、搜索、压缩或清空本会话的记忆"},
	helpForget:   channelbase.Text{EN: "remove an entry from this chat's memory", ZH: "删除一条记忆"},

	remembered:   channelbase.Text{EN: "Remembered as #%d: %s", ZH: "已记住（#%d）：%s"},
	alreadyKnown: channelbase.Text{EN: "That is already remembered, as #%d: %s", ZH: "已经记住过了（#%d）：%s"},
	noFact:       channelbase.Text{EN: "Say what to remember, as in `%s we deploy on Tuesdays`.", ZH: "请写上要记住的内容，例如 `%s 我们每周二发布`。"},
	credential:   channelbase.Text{EN: "That looks like a credential, so I have not stored it. Store where it is kept instead.", ZH: "这看起来是密码或密钥，没有保存。可以改为记录它存放在哪里。"},
	tooLarge:     channelbase.Text{EN: "That is %d KiB, and the limit is %d KiB. Nothing was stored.", ZH: "内容有 %d KiB，上限是 %d KiB，没有保存。"},
	full:         channelbase.Text{EN: "This chat's memory is full (%d MiB), so nothing was stored. Make room with `%s compact`.", ZH: "本会话的记忆已满（%d MiB），没有保存。请用 `%s compact` 腾出空间。"},
	notUTF8:      channelbase.Text{EN: "Line %d of the memory is not UTF-8 text. An operator needs to save the file as UTF-8.", ZH: "记忆的第 %d 行不是 UTF-8 编码，请管理员把文件另存为 UTF-8。"},
	conflict:     channelbase.Text{EN: "The memory has changed since it was read, so nothing was stored. Read it again and redo the edit.", ZH: "记忆在读取之后已被修改，本次没有保存。请重新读取后再编辑。"},
	noMemory:     channelbase.Text{EN: "Every chat shares one session here (scope single), so none has a memory of its own.", ZH: "这里所有会话共用一个上下文（single 模式），因此没有各自的记忆。"},
	unattended:   channelbase.Text{EN: "Only a turn that a member asked for can change the memory.", ZH: "只有成员发起的任务才能修改记忆。"},

	forgot:      channelbase.Text{EN: "Forgot #%d: %s", ZH: "已忘记（#%d）：%s"},
	alreadyGone: channelbase.Text{EN: "Entry #%d has already been removed or changed. `%s` shows what is there now.", ZH: "#%d 已被删除或修改。用 `%s` 查看现有的记忆。"},
	noSuchEntry: channelbase.Text{EN: "There is no entry #%d, so nothing was removed. `%s` shows the numbers.", ZH: "没有 #%d 这条记忆，未删除任何内容。用 `%s` 查看编号。"},
	forgetUsage: channelbase.Text{EN: "Give an entry's number, as in `%s 3`. `%s` shows the numbers, and up to %d can go at once.", ZH: "请写上记忆的编号，例如 `%s 3`。用 `%s` 查看编号，一次最多删除 %d 条。"},
	notYours:    channelbase.Text{EN: "Only an operator can remove an entry that someone else added.", ZH: "只有管理员才能删除别人添加的记忆。"},

	empty:      channelbase.Text{EN: "This chat's memory is empty. Add to it with `%s <fact>`.", ZH: "本会话还没有记忆。用 `%s <内容>` 添加。"},
	listed:     channelbase.Text{EN: "This chat's memory (%d), newest first:", ZH: "本会话的记忆（共 %d 条），从新到旧："},
	listedPage: channelbase.Text{EN: "This chat's memory (%d), newest first, page %d of %d. Turn with `%s page <n>`.", ZH: "本会话的记忆（共 %d 条），从新到旧，第 %d/%d 页。用 `%s page <页码>` 翻页。"},
	matches:    channelbase.Text{EN: "The best matches for “%s”:", ZH: "与“%s”最相关的记忆："},
	noMatch:    channelbase.Text{EN: "Nothing in this chat's memory matches “%s”.", ZH: "没有与“%s”相关的记忆。"},
	entry:      channelbase.Text{EN: "- **#%d** %s (%s)", ZH: "- **#%d** %s（%s）"},
	credit:     channelbase.Text{EN: "%s, %s", ZH: "%s，%s"},
	byHand:     channelbase.Text{EN: "written by hand", ZH: "手工写入"},
	theAgent:   channelbase.Text{EN: "the agent", ZH: "智能体"},

	confirmClear: channelbase.Text{EN: "This removes everything that this chat remembers. To go ahead, send `%s clear confirm`.", ZH: "这会删除本会话的全部记忆。确认请发送 `%s clear confirm`。"},
	cleared:      channelbase.Text{EN: "This chat's memory is cleared. An operator can restore the previous copy.", ZH: "本会话的记忆已清空。管理员可以恢复上一份副本。"},

	compacting:       channelbase.Text{EN: "Compacting the memory (entries: %d). I will say when it is done.", ZH: "正在压缩记忆（%d 条），完成后会通知。"},
	compactingOwn:    channelbase.Text{EN: "Compacting the entries that you added (%d). An operator can compact everyone's.", ZH: "正在压缩你添加的 %d 条记忆。管理员可以压缩所有人的。"},
	compactRunning:   channelbase.Text{EN: "A compaction is already under way (ref %s).", ZH: "已经在压缩了（编号 %s）。"},
	nothingToCompact: channelbase.Text{EN: "There is nothing here for you to compact. Members compact their own entries, and operators everyone's.", ZH: "没有你可以压缩的记忆。成员只能压缩自己添加的，管理员可以压缩所有人的。"},
	compacted:        channelbase.Text{EN: "The memory is compacted: %d of its entries became %d. The previous copy is kept.", ZH: "记忆已压缩：%d 条合并为 %d 条，上一份副本已保留。"},
	compactedEarlier: channelbase.Text{EN: "The memory is compacted. The previous copy is kept.", ZH: "记忆已压缩，上一份副本已保留。"},
	compactedNothing: channelbase.Text{EN: "The agent found nothing to compact. The memory is unchanged.", ZH: "没有发现可以压缩的内容，记忆未改动。"},
	compactMore:      channelbase.Text{EN: "There was more than fits in one go. `%s compact` goes on with the rest.", ZH: "记忆较多，一次处理不完。再次发送 `%s compact` 继续。"},
	compactFailed:    channelbase.Text{EN: "The compaction failed, and the memory is unchanged (ref %s).", ZH: "压缩失败，记忆未改动（编号 %s）。"},
}
