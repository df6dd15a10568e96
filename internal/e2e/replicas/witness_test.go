//go:build unix

package replicas

import (
	"context"
	"net/http"
	"regexp"
	"sync"

	"qtag/dingtalk/dingtalktest"
)

var taskName = regexp.MustCompile(`task-\d+`)

// witness is all that the platform and the agents have seen.
type witness struct {
	mu      sync.Mutex
	changed chan struct{} // closed and replaced at each change

	acked   map[string]chan struct{} // by task; closed at its first ack
	acks    int
	sockets int
	posts   []dingtalktest.Post
	// told are the posts that name each task: its answer, or a notice.
	told    map[string][]string
	effects map[string]int
	// stalled is the replica in which a task's first run waits, until its gate is closed.
	stalled map[string]string
	gates   map[string]chan struct{}
}

func newWitness() *witness {
	return &witness{
		changed: make(chan struct{}), acked: map[string]chan struct{}{}, told: map[string][]string{},
		effects: map[string]int{}, stalled: map[string]string{}, gates: map[string]chan struct{}{},
	}
}

func (w *witness) look(at func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	at()
}

func (w *witness) note(change func()) {
	w.look(func() {
		change()
		close(w.changed)
		w.changed = make(chan struct{})
	})
}

// until reports whether a condition came to hold before ctx ended.
func (w *witness) until(ctx context.Context, holds func() bool) (held bool) {
	for ctx.Err() == nil {
		var changed chan struct{}
		if w.look(func() { held, changed = holds(), w.changed }); held {
			break
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
	return held
}

func (w *witness) follow(ctx context.Context, platform *dingtalktest.Platform) {
	for event := range platform.Events(ctx) {
		w.note(func() {
			switch event := event.(type) {
			case dingtalktest.Connected:
				w.sockets++
			case dingtalktest.Ack:
				if first := w.acked[event.Message]; first != nil && event.Code == http.StatusOK {
					close(first)
					delete(w.acked, event.Message)
					w.acks++
				}
			case dingtalktest.Post:
				task := taskName.FindString(event.Text)
				w.posts, w.told[task] = append(w.posts, event), append(w.told[task], event.Text)
			}
		})
	}
}

// handler hears the agents.
func (w *witness) handler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("POST /effect/{task}/{replica}", func(_ http.ResponseWriter, r *http.Request) {
		w.note(func() { w.effects[r.PathValue("task")]++ })
	})
	mux.HandleFunc("POST /stall/{task}/{replica}", func(_ http.ResponseWriter, r *http.Request) {
		gate := make(chan struct{})
		w.note(func() {
			if task := r.PathValue("task"); w.stalled[task] == "" {
				w.stalled[task], w.gates[task] = r.PathValue("replica"), gate
			} else {
				close(gate)
			}
		})
		select {
		case <-gate:
		case <-r.Context().Done():
		}
	})
	return mux
}
