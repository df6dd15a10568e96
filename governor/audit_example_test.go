package governor_test

import (
	"context"
	"fmt"
	"os"

	"qtag/channelbase"
	"qtag/governor"
	"qtag/store/sqlite"
)

// An operator pauses a channel that is not running, and the trail shows it.
func ExampleAudit() {
	ctx := context.Background()
	check := func(err error) {
		if err != nil {
			panic(err)
		}
	}
	dir, err := os.MkdirTemp("", "qtag")
	check(err)
	defer os.RemoveAll(dir)
	db, err := sqlite.Open(ctx, dir)
	check(err)
	defer db.Close()

	audit, err := governor.NewAudit(ctx, governor.AuditConfig{Store: db})
	check(err)
	pauses, err := governor.NewPauses(ctx, governor.PauseConfig{Store: db, Audit: audit})
	check(err)
	_, err = pauses.Pause(ctx, governor.PauseTarget{Channel: "team-eng"}, channelbase.Member{ID: "alice"}, "rotating keys")
	check(err)

	rows, err := audit.Query(ctx, governor.AuditFilter{Kind: "pause"})
	check(err)
	fmt.Println(rows[0].Kind, rows[0].Channel, rows[0].Member.ID, rows[0].Detail)
	proof, err := audit.Verify(ctx, "")
	fmt.Println(proof.Rows, err)
	// Output:
	// pause.set team-eng alice rotating keys
	// 1 <nil>
}
