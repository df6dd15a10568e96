package acp_test

import (
	"testing"

	"qtag/acp/acptest"
	"qtag/acp/bridgetest"
	"qtag/channelbase"
)

func TestConformance(t *testing.T) {
	bridgetest.Run(t, func(t *testing.T, agent *acptest.Agent) channelbase.Bridge { return startScripted(t, agent) })
}
