// Package layout_test holds the rules on imports, and checks the manual against the tree.
package layout_test

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func dependencies(t *testing.T, packages ...string) []string {
	t.Helper()
	out, err := exec.CommandContext(t.Context(), "go", append([]string{"list", "-deps"}, packages...)...).Output()
	require.NoError(t, err)
	return strings.Fields(string(out))
}

func TestImportsPointOneWay(t *testing.T) {
	core := []string{"qtag/store", "qtag/router", "qtag/channelbase"}
	for pkg, allowed := range map[string][]string{
		"qtag/store": nil, "qtag/router": core[:1], "qtag/channelbase": core[:2], "qtag/store/sqlite": core[:1], "qtag/store/postgres": core[:1],
		"qtag/dingtalk": core, "qtag/feishu": core, "qtag/acp": core,
		"qtag/governor": core, "qtag/scheduler": core, "qtag/memory": core, "qtag/toolserver": core,
	} {
		for _, dependency := range dependencies(t, pkg) {
			own, helper := strings.HasPrefix(dependency+"/", pkg+"/"), strings.Contains(dependency, "/internal/")
			if strings.HasPrefix(dependency, "qtag/") && !own && !helper {
				assert.Contains(t, allowed, dependency, "imported by %s", pkg)
			}
		}
	}
}

func TestDingTalkOnSQLiteCompilesNothingElse(t *testing.T) {
	compiled := dependencies(t, "qtag/dingtalk", "qtag/store/sqlite", "qtag/acp", "qtag/governor", "qtag/scheduler", "qtag/memory", "qtag/toolserver")
	for _, unwanted := range []string{"qtag/feishu", "github.com/jackc/", "github.com/prometheus/", "github.com/spf13/", "testing"} {
		assert.False(t, slices.ContainsFunc(compiled, func(pkg string) bool { return strings.HasPrefix(pkg, unwanted) }), unwanted)
	}
}
