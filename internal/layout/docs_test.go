package layout_test

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var project = os.DirFS("../..")

func files(t *testing.T, suffix string) map[string]string {
	t.Helper()
	found := map[string]string{}
	require.NoError(t, fs.WalkDir(project, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.Name() == "testdata" || entry.Name() == ".git" && entry.IsDir():
			return fs.SkipDir
		case strings.HasSuffix(name, suffix):
			content, err := fs.ReadFile(project, name)
			found[name] = string(content)
			return err
		}
		return nil
	}))
	return found
}

var (
	code     = regexp.MustCompile("(?s)```.*?```|`[^`\n]*`")
	link     = regexp.MustCompile(`\]\(([^)#:]*)(#[^)]*)?\)`)
	heading  = regexp.MustCompile(`(?m)^#+ (.*)$`)
	notInID  = regexp.MustCompile(`[^\p{L}\p{N}_ -]`)
	testName = regexp.MustCompile("`((?:Test|Benchmark)[A-Z]\\w+)")
)

func TestLinksInTheManualLeadSomewhere(t *testing.T) {
	pages := files(t, ".md")
	for name, page := range pages {
		for _, match := range link.FindAllStringSubmatch(code.ReplaceAllString(page, ""), -1) {
			target := name
			if match[1] != "" {
				target = path.Join(path.Dir(name), match[1])
			}
			if _, err := fs.Stat(project, target); assert.NoError(t, err, name) && match[2] != "" {
				var anchors []string
				for _, title := range heading.FindAllStringSubmatch(pages[target], -1) {
					anchors = append(anchors, "#"+strings.ReplaceAll(notInID.ReplaceAllString(strings.ToLower(title[1]), ""), " ", "-"))
				}
				assert.Contains(t, anchors, match[2], "%s links to %s", name, target)
			}
		}
		if strings.HasPrefix(name, "docs/") {
			assert.Contains(t, pages["README.md"], "("+name+")")
			assert.Contains(t, pages["README.zh-CN.md"], "("+name+")")
		}
	}
}

func TestTheTestsThatTheManualNamesExist(t *testing.T) {
	var tests strings.Builder
	for _, source := range files(t, "_test.go") {
		tests.WriteString(source)
	}
	for name, page := range files(t, ".md") {
		for _, match := range testName.FindAllStringSubmatch(page, -1) {
			assert.Positive(t, strings.Count(tests.String(), "func "+match[1]+"("), "%s names %s", name, match[1])
		}
	}
}
