package scheduler_test

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/jonboulle/clockwork"

	"qtag/channelbase"
	"qtag/scheduler"
	"qtag/store/sqlite"
)

// A host adds a job. It fires once a channel named "team-eng" has the scheduler
// among its Features, and both are running.
func Example() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "qtag")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)
	db, err := sqlite.Open(ctx, dir)
	if err != nil {
		panic(err)
	}
	defer db.Close()

	saturday := clockwork.NewFakeClockAt(time.Date(2027, time.January, 2, 12, 0, 0, 0, time.UTC))
	jobs, err := scheduler.New(ctx, scheduler.Config{Store: db, Clock: saturday})
	if err != nil {
		panic(err)
	}
	room := channelbase.Room{Channel: "team-eng", Chat: channelbase.Chat{ID: "cidOps", Kind: channelbase.ChatGroup}}
	job, err := jobs.Add(ctx, scheduler.Spec{Room: room, When: "0 9 * * MON-FRI", Zone: "Asia/Shanghai", Prompt: "post the open PRs"})
	fmt.Println(job.Cron, "next fires", job.NextAt.Format(time.RFC1123Z), err)

	_, err = jobs.Add(ctx, scheduler.Spec{Room: room, When: "0 9 30 2 *", Prompt: "post the open PRs"})
	fmt.Println(err)
	// Output:
	// 0 9 * * 1-5 next fires Mon, 04 Jan 2027 09:00:00 +0800 <nil>
	// bad_job: `0 9 30 2 *` never comes, since that month has no such day. Example: `"0 9 L 2 *"` is the last day of February.
}
