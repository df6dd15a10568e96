package daemon_test

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"qtag/acp/acptest"
	"qtag/acp/bridgetest"
	"qtag/acp/daemon/daemontest"
)

// cutter breaks a stream off after so many bytes, in the middle of an event or not.
type cutter struct {
	http.ResponseWriter
	left int
}

func (c *cutter) Write(p []byte) (int, error) {
	n, err := c.ResponseWriter.Write(p[:min(len(p), c.left)])
	if c.left -= n; c.left == 0 {
		c.ResponseWriter.(http.Flusher).Flush()
		panic(http.ErrAbortHandler)
	}
	return n, err
}

func (c *cutter) Unwrap() http.ResponseWriter { return c.ResponseWriter }

// cutStreams breaks each of the next streams at its length.
func (f *fixture) cutStreams(lengths []int) {
	var mu sync.Mutex
	f.fake.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
		mu.Lock()
		if _, passing := w.(*cutter); passing || len(lengths) == 0 || !strings.HasSuffix(r.URL.Path, "/events") {
			mu.Unlock()
			return false
		}
		cut := &cutter{w, lengths[0]}
		lengths = lengths[1:]
		mu.Unlock()
		f.fake.ServeHTTP(cut, r)
		return true
	})
}

// FuzzResume plays three turns of a script, whose bytes are its steps, through a
// daemon that forgets, replays in pieces and breaks its streams anywhere. Text,
// usage and requests must each come once.
func FuzzResume(f *testing.F) {
	random := rand.New(rand.NewPCG(1, 2))
	bytesOf := func(n int) []byte {
		data := make([]byte, random.IntN(n))
		for i := range data {
			data[i] = byte(random.Uint32())
		}
		return data
	}
	for range 100 {
		f.Add(bytesOf(30), bytesOf(12), byte(random.IntN(40)), byte(random.IntN(12)))
	}
	f.Fuzz(func(t *testing.T, steps, cuts []byte, ring, budget byte) {
		steps = steps[:min(len(steps), 60)]
		var want strings.Builder
		var usages, requests int
		script := func(turn *acptest.Turn) {
			want.Reset()
			usages, requests = 0, 0
			for i, step := range steps {
				switch step % 8 {
				case 0:
					usages++
					turn.Usage(int64(i+1), 1)
				case 1:
					requests++
					turn.Use(acptest.Shell(fmt.Sprint("step ", i)))
				case 2:
					turn.Sleep(time.Duration(step) * 100 * time.Millisecond)
				default:
					text := fmt.Sprint(turn.Prompt, i, []string{"好", `"`, "\n", `\`}[step/8%4], ".")
					_, _ = io.WriteString(&want, text)
					turn.Say(text)
				}
			}
		}
		fake := daemontest.Config{ReplayBudget: int(budget)}
		if ring > 0 { // an open request, at least, is still in the ring
			fake.RingSize = int(ring) + 2
		}
		inBubble(t, fake, script, func(t *testing.T, f *fixture) {
			var lengths []int
			for _, cut := range cuts[:min(len(cuts), 20)] {
				lengths = append(lengths, int(cut)*17)
			}
			f.cutStreams(lengths)
			id := f.open("")
			for _, prompt := range []string{"a", "b", "c"} {
				got := f.ask(f.open(id), prompt, bridgetest.Allowing())
				assert.Equal(t, want.String(), got.Answer)
				assert.Len(t, got.Usages, usages)
				assert.Len(t, got.Requests, requests)
			}
		})
	})
}
