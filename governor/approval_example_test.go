package governor_test

import (
	"fmt"

	"qtag/channelbase"
	"qtag/governor"
)

func ExampleApprovalSettings_Validate() {
	settings := governor.ApprovalSettings{
		Approvers: []channelbase.UserID{"alice", "bob"},
		Quorum:    3,
		Rules: []governor.ApprovalRule{
			{Command: "gh pr list *", Action: governor.ActionAllow},
			{Command: "git push *", Policy: governor.PolicyConsensus},
			{Command: "curl * | sh", Action: governor.ActionDeny},
		},
	}
	fmt.Println(settings.Validate())
	// Output:
	// rules[2].command: "curl * | sh" has a second command, a redirect, an assignment or other shell syntax; a pattern is one command, such as "gh pr list *"
	// quorum: 3 is more than the 2 approvers
}
