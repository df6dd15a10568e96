package dingtalk

import (
	"slices"
	"strings"
)

// tableStyle is how a table is shown.
type tableStyle int

const (
	tableKept     tableStyle = iota
	tableLabelled            // A list item for each row, with each cell after its heading.
	tableBare                // The rows as lines, with no rule to make them a table. It is never longer than the table.
)

// tableStart finds the heading row among a paragraph's lines, or gives their number.
func tableStart(lines []string) int {
	for i := 1; i < len(lines); i++ {
		if !strings.Contains(lines[i], "|") {
			continue
		}
		rule := cellsOf(lines[i])
		if len(rule) == len(cellsOf(lines[i-1])) && !slices.ContainsFunc(rule, func(cell string) bool {
			dashes := strings.Trim(cell, ":")
			return dashes == "" || strings.Trim(dashes, "-") != ""
		}) {
			return i - 1
		}
	}
	return len(lines)
}

func bareRow(row string) string {
	row = strings.TrimPrefix(strings.TrimSpace(row), "|")
	if !strings.HasSuffix(row, `\|`) {
		row = strings.TrimSuffix(row, "|")
	}
	return strings.TrimSpace(row)
}

func cellsOf(row string) (cells []string) {
	row = bareRow(row)
	start := 0
	for i := range len(row) + 1 {
		if i == len(row) || (row[i] == '|' && (i == 0 || row[i-1] != '\\')) {
			cells, start = append(cells, strings.ReplaceAll(strings.TrimSpace(row[start:i]), `\|`, "|")), i+1
		}
	}
	return cells
}

func labelledRow(headings []string, row string) string {
	var fields []string
	for i, cell := range cellsOf(row) {
		switch {
		case cell == "":
		case i < len(headings) && headings[i] != "":
			fields = append(fields, headings[i]+": "+cell)
		default:
			fields = append(fields, cell)
		}
	}
	return "- " + strings.Join(fields, "; ")
}
