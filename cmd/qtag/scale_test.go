package main

import (
	"bufio"
	"cmp"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"qtag/internal/gatewaytest"
	"qtag/store/sqlite"
)

// BenchmarkLargeState times what the console asks for and the built command,
// with 10,000 rooms and a million audit rows. Making that state takes a minute;
// QTAG_BENCH_STATE names a folder in which to keep it.
func BenchmarkLargeState(b *testing.B) {
	const token = "3f9c1e7a5b2d8046c1a9e3f7"
	site, binary := gatewaytest.New(b), filepath.Join(b.TempDir(), "qtag.exe")
	state := cmp.Or(os.Getenv("QTAG_BENCH_STATE"), site.State)
	if _, err := os.Stat(filepath.Join(state, sqlite.FileName)); err != nil {
		fillState(b, state)
	}
	built, err := exec.CommandContext(b.Context(), "go", "build", "-o", binary, ".").CombinedOutput()
	require.NoError(b, err, "%s", built)

	gateway := exec.CommandContext(b.Context(), binary, "run", "--state", state, "--config", site.Write(object{
		"admin":    object{"listen": "127.0.0.1:0", "token": token},
		"channels": object{"eng": site.Channel(object{"groups": object{"*": object{"budget": object{"unit": "tokens", "limit": 1e6}}}})},
	}))
	url := adminURL(b, gateway)
	day := func(offset int) string { return time.Now().UTC().AddDate(0, 0, offset).Format(time.DateOnly) }
	fill := strings.NewReplacer("ROOM", roomID(4242), "TODAY", day(0), "MONTH", day(-29), "WEEK", day(-7)).Replace

	for _, path := range []string{
		"healthz", "metrics", "status", "rooms?limit=51", "rooms?limit=51&offset=9900", "rooms?limit=51&search=team+4242",
		"rooms?limit=51&search=team", "rooms?limit=51&troubled=true",
		"why?about=ROOM", "why?about=项目+Team+4242", "why?about=T4242", "approvals", "replicas",
		"undelivered?limit=51", "jobs?limit=51", "jobs?limit=51&offset=9900", "rooms/memory?room=ROOM", "budgets",
		"spend/days?from=MONTH&to=TODAY", "spend/days?from=MONTH&to=TODAY&room=ROOM", "audit", "audit?text=absent",
		"audit?text=absent&room=ROOM", "audit?text=absent&member=u7", "audit?kind=pause", "audit?turn=T4242", "audit?until=WEEKT00:00:00Z",
	} {
		target := url + fill(path)
		if !slices.Contains([]string{"healthz", "metrics", "status"}, path) {
			target = url + "workspace/" + fill(path)
		}
		timed(b, "http/"+path, func(b *testing.B) { fetch(b, target, token) })
	}
	commands := func(mode string) {
		for _, line := range []string{
			"status", "rooms", "rooms --search 4242", "why ROOM", "why T4242", "approvals", "pairing list", "undelivered", "schedule list",
			"memory eng ROOM", "pause eng ROOM", "resume eng ROOM", "budget", "budget spend", "budget spend --room ROOM", "budget spend --by day",
			"budget spend --by room", "audit", "audit --text absent", "audit --room ROOM", "rooms --json",
		} {
			timed(b, mode+"/"+line, func(b *testing.B) {
				require.NoError(b, exec.CommandContext(b.Context(), binary, append(strings.Fields(fill(line)), "--state", state)...).Run())
			})
		}
	}
	commands("running")
	require.NoError(b, gateway.Process.Signal(os.Interrupt))
	require.NoError(b, gateway.Wait())
	commands("stopped")
}

// adminURL starts a gateway and reads its log until the server has an address.
func adminURL(b *testing.B, gateway *exec.Cmd) string {
	log, err := gateway.StderrPipe()
	require.NoError(b, err)
	require.NoError(b, gateway.Start())
	address, lines := regexp.MustCompile(`http://127\.0\.0\.1:\d+/`), bufio.NewScanner(log)
	for !address.MatchString(lines.Text()) {
		last := lines.Text()
		require.True(b, lines.Scan(), last)
	}
	go func() { _, _ = io.Copy(io.Discard, log) }()
	return address.FindString(lines.Text())
}

func fetch(b *testing.B, url, token string) {
	request, err := http.NewRequestWithContext(b.Context(), http.MethodGet, url, nil)
	require.NoError(b, err)
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := http.DefaultClient.Do(request)
	require.NoError(b, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(b, err)
	require.Contains(b, []int{http.StatusOK, http.StatusServiceUnavailable}, response.StatusCode, "%.200s", body) // The link may not be up yet.
}

// timed also reports the median and the least, which other work on the machine disturbs less than the mean.
func timed(b *testing.B, name string, once func(*testing.B)) {
	b.Run(name, func(b *testing.B) {
		var times []time.Duration
		for b.Loop() {
			began := time.Now()
			once(b)
			times = append(times, time.Since(began))
		}
		slices.Sort(times)
		b.ReportMetric(times[len(times)/2].Seconds()*1000, "median-ms")
		b.ReportMetric(times[0].Seconds()*1000, "least-ms")
	})
}
