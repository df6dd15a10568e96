package acp

import "slices"

// SameEnvironment reports whether two bridges would give their agents the same
// variables, and mask the same credentials.
func (b *Bridge) SameEnvironment(other *Bridge) bool {
	return slices.Equal(b.plan.Env, other.plan.Env) && slices.Equal(b.plan.Secrets, other.plan.Secrets)
}
