package main

import "github.com/spf13/cobra"

// page is the part of a long list that a command shows.
type page struct {
	cmd           *cobra.Command
	offset, limit int
}

func pageFlags(cmd *cobra.Command) *page {
	p := &page{cmd: cmd}
	cmd.Flags().IntVar(&p.limit, "limit", 0, "how many to show, or 0 for all (default 500, and all with --json)")
	cmd.Flags().IntVar(&p.offset, "offset", 0, "how many to skip")
	return p
}

// size does not cut JSON unasked, since a script would not notice.
func (p *page) size() int {
	if p.cmd.Flags().Changed("limit") || isSet(p.cmd, "json") {
		return p.limit
	}
	return 500
}

// paged adds to show how to get the next page.
func paged[T any](p *page, show func(*screen, []T)) func(*screen, []T) {
	return func(s *screen, rows []T) {
		if show(s, rows); len(rows) > 0 && len(rows) == p.size() {
			s.line("There may be more: add --offset %d, or --limit 0 for all.", p.offset+len(rows))
		}
	}
}
