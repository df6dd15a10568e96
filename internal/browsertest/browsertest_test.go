package browsertest_test

import (
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"qtag/internal/browsertest"
)

func TestATabRunsScripts(t *testing.T) {
	width, err := chromedp.Run(browsertest.New(t), chromedp.Evaluate[int](`innerWidth`))
	require.NoError(t, err)
	assert.Equal(t, 1280, width)
}
