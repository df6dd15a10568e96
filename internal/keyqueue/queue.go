// Package keyqueue runs jobs of one key one at a time, in order, and jobs of
// different keys at once. Adding a job never blocks, so a socket's reader can
// feed it and go on answering pings. An idle key costs nothing.
package keyqueue

import (
	"errors"
	"sync"
)

// The reasons for which [Queue.Add] refuses a job.
var (
	ErrFull   = errors.New("too many messages are waiting to be stored")
	ErrClosed = errors.New("the adapter is stopping")
)

// overhead is charged for each job on top of its size, so that the budget also
// bounds the number of jobs and goroutines.
const overhead = 1 << 10

// Queue is safe for concurrent use.
type Queue struct {
	budget  int
	running sync.WaitGroup

	mu     sync.Mutex
	lanes  map[string]*lane
	held   int
	closed bool
}

type lane struct {
	jobs []job // The first is running.
	held int
}

type job struct {
	run  func()
	cost int
}

// New returns a queue that holds about budget bytes of jobs. One key may take
// half of that, so that a stuck key leaves room for the others.
func New(budget int) *Queue {
	return &Queue{budget: budget, lanes: map[string]*lane{}}
}

// Add queues run, which keeps size bytes alive, behind the key's earlier jobs.
func (q *Queue) Add(key string, size int, run func()) error {
	cost := size + overhead
	q.mu.Lock()
	defer q.mu.Unlock()
	line, busy := q.lanes[key]
	if !busy {
		line = &lane{}
	}
	switch {
	case q.closed:
		return ErrClosed
	case q.held+cost > q.budget || line.held+cost > q.budget/2:
		return ErrFull
	}
	line.jobs = append(line.jobs, job{run, cost})
	line.held += cost
	q.held += cost
	if !busy {
		q.lanes[key] = line
		q.running.Go(func() {
			for next := run; next != nil; next = q.advance(key, line) {
				next()
			}
		})
	}
	return nil
}

// advance drops the job that has just run, and returns the next if there is one.
func (q *Queue) advance(key string, line *lane) func() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.held -= line.jobs[0].cost
	line.held -= line.jobs[0].cost
	line.jobs[0] = job{}
	if line.jobs = line.jobs[1:]; len(line.jobs) == 0 {
		delete(q.lanes, key)
		return nil
	}
	return line.jobs[0].run
}

// Close refuses further jobs, and returns when those already added have run.
func (q *Queue) Close() {
	q.mu.Lock()
	q.closed = true
	q.mu.Unlock()
	q.running.Wait()
}
