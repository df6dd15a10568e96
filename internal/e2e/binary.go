// Package e2e drives the built qtag command from outside, as an operator does.
// Its tests point it at fake platforms on loopback.
//
//	func TestMain(m *testing.M) { e2e.Main(m) }
//
//	qtag := e2e.Start(t, e2e.Command(t, home, "run", "--config", settings))
//	qtag.AwaitLog("qtag is running")
//	qtag.Kill()
//
// The tests need Linux. Flags make the long runs:
//
//	go test ./internal/e2e -v -run Kills -rounds 200 -seed 1
//	go test ./internal/e2e -v -run Soak -soak 1000000 -timeout 1h
//	go test ./internal/e2e -v -run Idle -idle 10000
package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	_ "qtag/gateway" // So that a change to what the command runs makes cached results stale.
)

const commandPackage = "qtag/cmd/qtag"

var buildDir = filepath.Join(os.TempDir(), fmt.Sprint("qtag-e2e-", os.Getpid()))

var build = sync.OnceValues(func() (string, error) {
	source, err := exec.Command("go", "list", "-f", "{{.Dir}}", commandPackage).Output()
	if err != nil {
		return "", fmt.Errorf("go list: %w", err)
	}
	// The test cache watches what a test reads, and a command cannot be imported.
	if _, err := os.ReadDir(strings.TrimSpace(string(source))); err != nil {
		return "", err
	}
	path := filepath.Join(buildDir, "qtag")
	compile := exec.Command("go", "build", "-buildvcs=false", "-o", path, commandPackage)
	compile.Env = append(os.Environ(), "CGO_ENABLED=0")
	if output, err := compile.CombinedOutput(); err != nil {
		return "", fmt.Errorf("go build: %w\n%s", err, output)
	}
	return path, nil
})

// Main runs the tests, and then removes the binary.
func Main(m *testing.M) {
	defer os.RemoveAll(buildDir)
	m.Run()
}

// Command prepares a run of the binary, which is built on first use. It works in
// home, keeps its state in home/.qtag, and inherits no variable but PATH.
func Command(t testing.TB, home string, args ...string) *exec.Cmd {
	t.Helper()
	path, err := build()
	require.NoError(t, err)
	cmd := exec.Command(path, args...)
	cmd.Dir, cmd.Env = home, []string{"HOME=" + home, "PATH=" + os.Getenv("PATH")}
	return cmd
}
