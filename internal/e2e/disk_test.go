//go:build linux

package e2e_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"qtag/dingtalk/dingtalktest"
)

func TestAFullDiskIsWaitedOutWithNoRestart(t *testing.T) {
	s := newSite(t)
	s.configure(object{"channels": object{"dingtalk": s.Channel(nil)}})
	qtag := s.run()

	limit(t, qtag.PID, unix.RLIMIT_FSIZE, 0)
	said, err := s.Say(dingtalktest.Message{Group: room, Text: "do:talk meanwhile"})
	require.NoError(t, err)
	assert.Contains(t, qtag.AwaitLog("could not store"), "the disk is full")
	assert.Empty(t, dingtalktest.Seen[dingtalktest.Ack](s.Platform))
	assert.Zero(t, s.diary.count("run", "meanwhile"))

	limit(t, qtag.PID, unix.RLIMIT_FSIZE, unix.RLIM_INFINITY)
	_, err = s.WaitAck(s.Context, said.Frame)
	require.NoError(t, err)
	s.Hear(room, "done meanwhile in run 1")
	qtag.Stop()
}
