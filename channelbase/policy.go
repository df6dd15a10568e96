package channelbase

// Progress is how a room is shown that work is under way.
type Progress string

// The ways to show progress.
const (
	ProgressOff      Progress = "off"
	ProgressReaction Progress = "reaction"
)

// Reason is a stable code for why something was refused, dropped or failed.
type Reason string
