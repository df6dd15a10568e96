package channelbase

// Overhearer is an [Inbox] that can tell an adapter what becomes of a group's
// unaddressed messages, so that it spends no platform calls on those that are
// only dropped.
type Overhearer interface {
	// Overhears reports whether such a message starts a turn, and whether it is
	// kept as context for later ones.
	Overhears(chat Chat) (answers, keeps bool)
}

func (in *inbox) Overhears(chat Chat) (answers, keeps bool) {
	return in.mentionGate(Inbound{Chat: chat}) == "", in.historyLimit(chat) > 0
}
