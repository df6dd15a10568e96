package channelbase

import (
	"crypto/sha256"
	"encoding/hex"

	"qtag/router"
)

// briefing is what a turn must tell its session of the room's instructions.
type briefing struct {
	// text is empty if the session knows them already.
	text, digest string
}

func newBriefing(instructions string, session router.Session) (b briefing) {
	if instructions != "" {
		sum := sha256.Sum256([]byte(instructions))
		b.digest = hex.EncodeToString(sum[:8])
	}
	const heading = "[qtag: instructions]\n"
	switch {
	case b.digest == session.Instructions:
	case instructions == "":
		b.text = heading + "The instructions given earlier no longer apply."
	case session.Instructions == "":
		b.text = heading + instructions
	default:
		b.text = heading + "These replace the instructions given earlier.\n" + instructions
	}
	return b
}
