package memory_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"qtag/memory"
)

type question struct{ text, answer string }

// corpus hides the labelled entries among generated ones that use a team's
// vocabulary, so that there are size in all.
func corpus(tb testing.TB, size int) (text string, questions []question) {
	data, err := os.ReadFile("testdata/questions.txt")
	require.NoError(tb, err)
	var entries []string
	for _, line := range strings.Split(strings.TrimSpace(string(data)), "\n")[1:] {
		fields := strings.Split(strings.TrimSpace(line), " | ")
		questions, entries = append(questions, question{fields[0], fields[1]}), append(entries, fields[1:]...)
	}
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(choices string) string {
		all := strings.Split(choices, ",")
		return all[random.IntN(len(all))]
	}
	for len(entries) < size {
		entries = append(entries, fmt.Sprintf("The %s %s %s %s, see ticket %d",
			pick("search,billing,login,checkout,mobile,reporting,upload,staging,production,customer,analytics,email,inventory,admin"),
			pick("service,database,dashboard,test suite,release,API,queue,backup,log file,branch,cache,design,job,site"),
			pick("is reviewed,was moved,is restarted,needs approval,must be checked,is deployed,sends an alert,is owned by Alice,fails over,runs slowly,was renamed"),
			pick("every Monday,each quarter,after a request,before a release,on Fridays,twice a day,within an hour,for new users,since March,at night"), len(entries),
		), fmt.Sprintf("%s的%s%s%s，见工单 %d",
			pick("搜索,支付,登录,订单,移动端,报表,上传,预发环境,生产环境,客户,推荐,邮件,库存,后台"),
			pick("服务,数据库,监控面板,测试用例,版本,接口,队列,备份,日志,分支,缓存,设计,任务,权限"),
			pick("每周一,每个季度,收到请求后,发布之前,周五下午,每天两次,一小时内,对新用户,三月以后,在夜间"),
			pick("要评审,已经迁移,会重启,需要审批,必须检查,自动部署,会发告警,由小李负责,可能失败,响应较慢,改了名字"), len(entries)+1))
	}
	random.Shuffle(len(entries), func(i, j int) { entries[i], entries[j] = entries[j], entries[i] })
	const credit = ` <!-- qtag {"by":"Carol","id":"carol","at":"2026-01-02T03:04:05Z"} -->` + "\n"
	return "- " + strings.Join(entries, credit+"- ") + credit, questions
}

func TestRecallFindsParaphrasedQuestions(t *testing.T) {
	m, file := offline(t, memory.Config{})
	text, questions := corpus(t, 2000)
	file.write(text)
	require.Len(t, file.facts(), 2000)
	require.Len(t, questions, 50)
	var found [2]int // English, then Chinese
	for i, q := range questions {
		hits, err := m.Search(t.Context(), opsRoom, q.text, 5)
		require.NoError(t, err)
		if slices.Contains(texts(hits), q.answer) {
			found[i/25]++
		} else {
			t.Logf("missed: %s", q.text)
		}
	}
	t.Logf("in the top five: %d of 25 in English, %d of 25 in Chinese", found[0], found[1])
	assert.GreaterOrEqual(t, found[0], 18)
	assert.GreaterOrEqual(t, found[1], 18)
}

func TestAnEntryIsFoundByItsHeading(t *testing.T) {
	m, file := offline(t, memory.Config{})
	file.write("## Staging\n- the port is 8080\n\n## Production\n- the port is 443\n")
	hits, err := m.Search(t.Context(), opsRoom, "staging port", 1)
	require.NoError(t, err)
	assert.Equal(t, []string{"the port is 8080"}, texts(hits))
}

func TestAnEntryIsFoundByASynonymOrATranslationAfterTheWordItself(t *testing.T) {
	m, file := offline(t, memory.Config{})
	file.write("- we ship on Tuesdays\n- deploy from main\n- 周五不上线\n- lunch is at noon\n")
	hits, err := m.Search(t.Context(), opsRoom, "deploying", 5)
	require.NoError(t, err)
	assert.Equal(t, []string{"deploy from main", "we ship on Tuesdays", "周五不上线"}, texts(hits))
}
