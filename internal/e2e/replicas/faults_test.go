//go:build unix

package replicas

import (
	"database/sql"
	"fmt"
	"net/http"
	"strconv"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"qtag/gateway"
	"qtag/gateway/admin"
	"qtag/governor"
)

// Five phases make 5,000 messages and 200 jobs.
const (
	rooms           = 100
	messagesARoom   = 10
	jobsAPhase      = 40
	effectEvery     = 5
	abruptFailures  = 4
	interruptedWord = "/retry"
)

// trial is a cluster under load, and what has been asked of it.
type trial struct {
	*cluster
	database *database
	// asked lists each room's messages in order. risky are the tasks with a side effect.
	asked [rooms][]string
	risky sync.Map
	jobs  int
}

func roomName(i int) string { return fmt.Sprint("room", i) }

func TestNothingIsLostOrDoneTwiceWhileReplicasAndTheDatabaseFail(t *testing.T) {
	db := newDatabase(t, "-c fsync=off") // the machine itself does not crash
	r := &trial{cluster: newCluster(t, db.URL, nil), database: db}
	r.start("a", "b", "c")
	for _, phase := range []struct {
		name string
		run  func()
	}{
		{"rolling restart", r.rollingRestart}, {"kill", r.kill}, {"freeze", r.freeze},
		{"short outage", func() { r.outage(false) }}, {"outage past the lease", func() { r.outage(true) }},
	} {
		began := time.Now()
		phase.run()
		r.settle()
		t.Logf("%s: %.1f s", phase.name, time.Since(began).Seconds())
	}
	var status admin.Status
	r.qtag(&status, "status")
	assert.Len(t, status.Replicas, 3)
	for _, replica := range r.replicas {
		replica.Stop()
	}
	r.checkTasks()
	r.checkRooms()
	r.checkStore()
}

// under causes a fault while messages arrive and jobs fall due, and returns
// when the messages have been acknowledged.
func (r *trial) under(fault func()) {
	var before int
	r.look(func() { before = r.acks })
	var speaking sync.WaitGroup
	half := make(chan struct{})
	for room := range rooms {
		speaking.Go(func() {
			for i := range messagesARoom {
				if i == messagesARoom/2 { // so that some are left however slow the fault is in coming
					select {
					case <-half:
					case <-r.t.Context().Done():
					}
				}
				task, steps := r.newTask(), "20ms"
				if (room+i)%effectEvery == 0 {
					r.risky.Store(task, true)
					steps = "10ms effect 10ms"
				}
				r.asked[room] = append(r.asked[room], task)
				r.deliver(roomName(room), task, steps)
			}
		})
	}
	r.await("half the messages", func() bool { return r.acks >= before+rooms*messagesARoom/2 })
	r.addJobs()
	close(half)
	r.await("some more", func() bool { return r.acks >= before+rooms*messagesARoom*6/10 })
	fault()
	r.await("all the messages", func() bool { return r.acks >= before+rooms*messagesARoom })
	speaking.Wait()
}

func (r *trial) addJobs() {
	connection, err := gateway.Connect(r.t.Context(), r.state)
	require.NoError(r.t, err)
	defer connection.Close()
	for i := range jobsAPhase {
		task := r.newTask()
		r.risky.Store(task, true)
		_, err := admin.AddJob.Call(r.t.Context(), connection.Client, admin.NewJob{
			Place: admin.Place{Room: roomName(r.jobs % rooms)}, When: fmt.Sprintf("@in %ds", 1+i%5), Prompt: task + " effect;", Label: task,
		})
		require.NoError(r.t, err)
		r.jobs++
	}
}

func (r *trial) rollingRestart() {
	r.under(func() {
		for _, name := range []string{"a", "b", "c"} {
			r.replicas[name].Stop()
			assert.NotContains(r.t, r.replicas[name].Log(), "neither stored nor acknowledged")
			r.start(name)
		}
	})
}

func (r *trial) kill() {
	harmless, harmful := r.stall(r.roomOf("a"), "stall"), r.stall(r.roomOf("a"), "effect stall")
	r.risky.Store(harmful, true)
	r.under(func() { r.replicas["a"].Kill() })
	assert.NotEqual(r.t, "a", r.answerer(harmless))
	assert.Contains(r.t, r.hear(harmful), interruptedWord)
	r.start("a")
}

// freeze leaves a replica with an answer to post and a tool to allow when it wakes.
func (r *trial) freeze() {
	frozen := r.replicas["b"]
	answering, acting := r.stall(r.roomOf("b"), "stall"), r.stall(r.roomOf("b"), "stall effect")
	r.risky.Store(acting, true)
	r.under(func() { require.NoError(r.t, syscall.Kill(frozen.PID, syscall.SIGSTOP)) })
	r.look(func() { close(r.gates[answering]); close(r.gates[acting]) })
	assert.NotEqual(r.t, "b", r.answerer(answering))
	assert.NotEqual(r.t, "b", r.answerer(acting))
	r.settle()
	before := r.quiet()
	var posts int
	r.look(func() { posts = len(r.posts) })

	require.NoError(r.t, syscall.Kill(frozen.PID, syscall.SIGCONT))
	frozen.AwaitLog("this replica is serving no rooms")
	r.awaitSQL(`SELECT COUNT(*) = 3 FROM qtag_replicas`)
	assert.Equal(r.t, before, r.quiet(), "the woken replica wrote something")
	r.look(func() {
		for _, post := range r.posts[posts:] {
			assert.Equal(r.t, r.told[taskName.FindString(post.Text)][0], post.Text, "only a send that it had begun may arrive")
		}
		assert.Len(r.t, r.told[answering], 1)
	})
	r.roomOf("b") // it serves again
}

func (r *trial) outage(long bool) {
	r.under(func() {
		r.database.crash()
		task := r.newTask()
		go r.deliver("outage", task, "")
		for name, replica := range r.replicas {
			status, body := r.health(name)
			assert.Equal(r.t, http.StatusServiceUnavailable, status)
			assert.Contains(r.t, body, "the database cannot be reached")
			if long {
				replica.AwaitLog("take a lease")
			}
		}
		r.look(func() { assert.Contains(r.t, r.acked, task, "it was acknowledged with nowhere to store it") })
		r.database.start()
		r.hear(task)
	})
}

func (r *trial) query(into any, query string) {
	r.t.Helper()
	handle, err := sql.Open("pgx", r.url)
	require.NoError(r.t, err)
	defer handle.Close()
	require.NoError(r.t, handle.QueryRowContext(r.t.Context(), query).Scan(into))
}

// awaitSQL has the database itself wait for a condition.
func (r *trial) awaitSQL(condition string) {
	r.t.Helper()
	handle, err := sql.Open("pgx", r.url)
	require.NoError(r.t, err)
	defer handle.Close()
	_, err = handle.ExecContext(r.t.Context(), `SET statement_timeout = '3min';
		DO $$ BEGIN WHILE NOT (`+condition+`) LOOP PERFORM pg_sleep(0.05); END LOOP; END $$`)
	require.NoError(r.t, err, condition)
}

// quiet waits until no work is left, and sums up what is stored.
func (r *trial) quiet() (digest string) {
	r.awaitSQL(`SELECT NOT EXISTS (SELECT FROM qtag_inbox WHERE finished_at = 0) AND NOT EXISTS (SELECT FROM qtag_outbox WHERE failed_at = 0)`)
	r.query(&digest, `SELECT concat_ws(' ', (SELECT md5(string_agg(i::text, '' ORDER BY id)) FROM qtag_inbox i),
		(SELECT md5(string_agg(r::text, '' ORDER BY route)) FROM qtag_routes r), (SELECT COUNT(*) FROM qtag_audit))`)
	return digest
}

// checkTasks holds that each task has one ending, and that only one with a side
// effect may have been left unanswered.
func (r *trial) checkTasks() {
	var interrupted, repeated int
	r.look(func() {
		assert.Empty(r.t, r.told[""], "posts about no task")
		for task, posts := range r.told {
			_, risky := r.risky.Load(task)
			for _, again := range posts[1:] {
				assert.Equal(r.t, posts[0], again)
				repeated++
			}
			switch answered := answerPattern.MatchString(posts[0]); {
			case !risky:
				assert.True(r.t, answered, posts[0])
			case answered:
				assert.Equal(r.t, 1, r.effects[task], task)
			default:
				assert.Contains(r.t, posts[0], interruptedWord)
				assert.LessOrEqual(r.t, r.effects[task], 1, task)
				interrupted++
			}
		}
	})
	r.t.Logf("%d tasks: %d interrupted after a side effect, %d posts repeated", r.tasks.Load(), interrupted, repeated)
}

// checkRooms holds that each room heard of its messages in order, from one conversation.
func (r *trial) checkRooms() {
	heard, repeats, sessions := map[string][]string{}, map[string]int{}, map[string]string{}
	seen := map[string]bool{}
	r.look(func() {
		for _, post := range r.posts {
			task := taskName.FindString(post.Text)
			if seen[task] {
				repeats[post.Chat]++
				continue
			}
			seen[task], heard[post.Chat] = true, append(heard[post.Chat], task)
			if answer := answerPattern.FindStringSubmatch(post.Text); answer != nil {
				if earlier, _ := strconv.Atoi(answer[4]); sessions[post.Chat] != "" {
					assert.Equal(r.t, sessions[post.Chat], answer[3], post.Chat)
					assert.Positive(r.t, earlier, post.Text)
				}
				sessions[post.Chat] = answer[3]
			}
		}
	})
	for room, asked := range r.asked {
		require.Len(r.t, asked, 5*messagesARoom)
		next := 0
		for _, task := range heard[roomName(room)] {
			if next < len(asked) && task == asked[next] {
				next++
			}
		}
		assert.Equal(r.t, len(asked), next, "%s asked %v and heard %v", roomName(room), asked, heard[roomName(room)])
		assert.LessOrEqual(r.t, repeats[roomName(room)], abruptFailures, "a failure repeats at most the send under way")
	}
}

// checkStore runs with no replica left.
func (r *trial) checkStore() {
	var runs int
	var failed string
	r.query(&runs, `SELECT COUNT(*) FROM qtag_inbox WHERE origin = 'job'`)
	assert.Equal(r.t, 200, runs)
	r.query(&failed, `SELECT COALESCE(string_agg(outcome, ' '), '') FROM qtag_inbox WHERE state <> 'answered' AND reason <> 'side_effects'`)
	assert.Empty(r.t, failed)
	var late float64
	r.query(&late, `SELECT MAX(created_at - substring(dedupe_key FROM ':(\d{13})')::bigint) / 1000.0 FROM qtag_inbox WHERE origin = 'job'`)
	r.t.Logf("the latest job fired %.1f s after its time", late)
	var proof governor.AuditProof
	r.qtag(&proof, "audit", "verify")
	assert.Greater(r.t, proof.Rows, int64(5000))
}
