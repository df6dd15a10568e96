package governor_test

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"qtag/channelbase"
	"qtag/governor"
)

func TestApprovalSettingsAreRefusedByField(t *testing.T) {
	for text, want := range map[string]string{
		`{"policy": "majority"}`:                                                `policy: "majority" is not one of`,
		`{"policy": "consensus"}`:                                               "approvers: the designated and consensus policies need",
		`{"approvers": ["bob"]}`:                                                "policy: approvers and quorum mean nothing",
		`{"policy": "consensus", "approvers": ["bob"], "quorum": 2}`:            "quorum: 2 is more than the 1 approvers",
		`{"policy": "consensus", "approvers": ["bob", "bob"]}`:                  `approvers[1]: "bob" is listed twice`,
		`{"policy": "designated", "approvers": [""]}`:                           "approvers[0]:",
		`{"quorum": -1}`:                                                        "quorum: -1 is negative",
		`{"timeout": "-5m"}`:                                                    "timeout: -5m0s is negative",
		`{"timeout": "soon"}`:                                                   `timeout: "soon" is not a duration`,
		`{"unattended": "allow"}`:                                               "unattended:",
		`{"rules": [{"action": "allow"}]}`:                                      "rules[0].tool:",
		`{"rules": [{"tool": "x"}]}`:                                            "rules[0].action:",
		`{"rules": [{"kind": "write", "action": "deny"}]}`:                      "rules[0].kind:",
		`{"rules": [{"kind": "edit", "command": "ls", "action": "deny"}]}`:      "rules[0].kind:",
		`{"rules": [{"command": "ls | wc", "action": "allow"}]}`:                "rules[0].command:",
		`{"rules": [{"tool": "x", "action": "allow", "policy": "local-only"}]}`: "rules[0].policy:",
		`{"rules": [{"tool": "x", "policy": "designated"}]}`:                    "approvers:",
	} {
		var settings governor.ApprovalSettings
		err := json.Unmarshal([]byte(text), &settings)
		if err == nil {
			err = settings.Validate()
		}
		assert.ErrorContains(t, err, want, text)
	}
}

func TestApprovalSettingsFallBackKeyByKey(t *testing.T) {
	channel := governor.ApprovalSettings{
		Policy: governor.PolicyConsensus, Approvers: voteTrio, Quorum: 3, SelfApproval: new(false), Timeout: governor.ApprovalTimeout(time.Hour),
		Unattended: governor.ActionAsk, SafeReads: new(false), Rules: []governor.ApprovalRule{{Tool: "*", Action: governor.ActionAsk}},
	}
	assert.Equal(t, channel, governor.ApprovalSettings{}.Over(channel))
	group := governor.ApprovalSettings{SelfApproval: new(true), Rules: []governor.ApprovalRule{}}.Over(channel)
	assert.True(t, *group.SelfApproval)
	assert.Empty(t, group.Rules)

	encoded, err := json.Marshal(channel)
	require.NoError(t, err)
	var decoded governor.ApprovalSettings
	require.NoError(t, json.Unmarshal(encoded, &decoded))
	assert.Equal(t, channel, decoded)
}

func TestApprovalOfAJobsCommandsTakesSomeoneWhoseWordIsEnough(t *testing.T) {
	approvalTest(t, governor.ApprovalSettings{}, func(t *testing.T, r *approvalRig) {
		for text, want := range map[string][]channelbase.UserID{
			`{}`: {"alice"}, `{"selfApproval": false}`: nil, `{"policy": "local-only"}`: nil,
			`{"policy": "designated", "approvers": ["bob"]}`:                      {"bob"},
			`{"policy": "consensus", "approvers": ["alice", "bob"]}`:              nil,
			`{"policy": "consensus", "approvers": ["bob", "carol"], "quorum": 1}`: {"bob", "carol"},
		} {
			var settings governor.ApprovalSettings
			require.NoError(t, json.Unmarshal([]byte(text), &settings))
			r.locked(func() { r.settings = settings })
			var got []channelbase.UserID
			for _, member := range voteTrio {
				may, err := r.approvals.MayApprove(t.Context(), channelbase.Room{Channel: "test", Chat: approvalOps}, member)
				require.NoError(t, err)
				if may {
					got = append(got, member)
				}
			}
			assert.Equal(t, want, got, text)
		}
	}, approvalAdmins("alice"))
}
