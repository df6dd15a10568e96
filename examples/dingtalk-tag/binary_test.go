package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// binary is this command, as TestMain builds it.
var binary string

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "dingtalk-tag-")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)
	binary = filepath.Join(dir, "dingtalk-tag.exe")
	if output, err := exec.Command("go", "build", "-o", binary, ".").CombinedOutput(); err != nil {
		panic(fmt.Sprintf("go build: %v\n%s", err, output))
	}
	m.Run()
}

// command gives the binary no credentials, no qwen and a home of its own, and
// checks that it leaves no temporary file.
func command(t *testing.T, args ...string) *exec.Cmd {
	home, temp := t.TempDir(), t.TempDir()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(t.Context()), 3*time.Minute)
	cmd := exec.CommandContext(ctx, binary, args...)
	cmd.Env = []string{"PATH=" + home, "HOME=" + home, "USERPROFILE=" + home, "TMPDIR=" + temp, "TMP=" + temp}
	t.Cleanup(func() {
		cancel()
		left, err := filepath.Glob(filepath.Join(temp, "qtag*"))
		assert.NoError(t, err)
		assert.Empty(t, left)
	})
	return cmd
}

func pipe(cmd *exec.Cmd, input string) (stdout, stderr string, err error) {
	var answers, notices strings.Builder
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(input), &answers, &notices
	err = cmd.Run()
	return answers.String(), notices.String(), err
}

// background starts a sandbox, returns its page's address, and interrupts it when the test ends.
func background(t *testing.T, cmd *exec.Cmd) (url string) {
	notices, writer, err := os.Pipe()
	require.NoError(t, err)
	cmd.Stderr = writer
	require.NoError(t, cmd.Start())
	require.NoError(t, writer.Close())
	t.Cleanup(func() {
		if cmd.Process.Signal(os.Interrupt) != nil { // Windows cannot
			assert.NoError(t, cmd.Process.Kill())
		}
		assert.NoError(t, cmd.Wait())
		assert.NoError(t, notices.Close())
	})
	for lines := bufio.NewScanner(notices); lines.Scan(); {
		if _, url, ok := strings.Cut(lines.Text(), "Page:"); ok {
			go func() { _, _ = io.Copy(io.Discard, notices) }()
			return strings.TrimSpace(url)
		}
	}
	require.Fail(t, "the sandbox gave no address")
	return ""
}
