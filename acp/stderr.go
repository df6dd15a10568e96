package acp

import (
	"bytes"
	"fmt"
	"log/slog"
	"strings"
)

// stderrLog logs an agent's standard error, a line at a time.
type stderrLog struct {
	logger *slog.Logger
	mask   func(string) string
	line   []byte
	recent []string
}

func (s *stderrLog) Write(p []byte) (int, error) {
	const maxLine = 16 << 10 // well past what is logged, so that no secret is cut in two
	for part := range bytes.Lines(p) {
		s.line = append(s.line, part[:min(len(part), maxLine-len(s.line))]...)
		if part[len(part)-1] == '\n' {
			s.flush()
		}
	}
	return len(p), nil
}

func (s *stderrLog) flush() {
	const kept = 3
	line := fmt.Sprintf("%.2000s", s.mask(strings.TrimSpace(string(s.line))))
	s.line = s.line[:0]
	if line != "" {
		s.logger.Info("agent stderr", "line", line)
		s.recent = append(s.recent[max(0, len(s.recent)-kept+1):], line)
	}
}

// lastWords is for the end of an error message, once the process is gone.
func (s *stderrLog) lastWords() string {
	if s.flush(); len(s.recent) == 0 {
		return ""
	}
	return fmt.Sprintf(" (it last said: %.600s)", strings.Join(s.recent, " | "))
}
