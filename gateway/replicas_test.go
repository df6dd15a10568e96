package gateway_test

import (
	"database/sql"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"qtag/channelbase"
	"qtag/gateway"
	"qtag/gateway/admin"
	"qtag/gateway/settings"
	"qtag/internal/gatewaytest"
	"qtag/internal/qwentest"
	"qtag/store/postgres"
	"qtag/store/storetest"
)

func onPostgres(file object, url string) object {
	file["store"] = object{"url": url}
	return file
}

func operate(t *testing.T, site *gatewaytest.Site) *admin.Client {
	t.Helper()
	connection, err := gateway.Connect(site.Context, site.State)
	require.NoError(t, err)
	t.Cleanup(func() { connection.Close() })
	return connection.Client
}

func TestReplicasShareAStateFolderAndCommandsWorkFromAnywhere(t *testing.T) {
	site := gatewaytest.New(t)
	config := configure(t, site, onPostgres(oneChannel(site, nil), storetest.PostgresURL(t)))
	_, stopFirst := start(t, site, config)
	site.Ask("a", "do:remember Deploys are on Tuesdays.", "remembered: <nil>")
	_, stopSecond := start(t, site, config)
	status, err := admin.GetStatus.Call(site.Context, operate(t, site), admin.None{})
	require.NoError(t, err)
	require.Len(t, status.Replicas, 2)
	assert.Equal(t, []int{1, 0}, []int{status.Replicas[0].Rooms, status.Replicas[1].Rooms})

	require.NoError(t, os.RemoveAll(filepath.Join(site.State, "controls"))) // as seen from another machine
	elsewhere := operate(t, site)
	for status.PID != 0 || status.Channels[0].Link != channelbase.LinkUp { // until a replica has reported
		status, err = admin.GetStatus.Call(site.Context, elsewhere, admin.None{})
		require.NoError(t, err)
	}
	assert.True(t, status.Running)
	site.Ask("a", "do:shell make", "Request A1")
	waiting, err := admin.ListApprovals.Call(site.Context, operate(t, site), admin.None{})
	require.NoError(t, err)
	assert.Len(t, waiting, 1)
	site.Ask("a", "/approve", "ran: true")

	stopFirst()
	site.Ask("a", "/memory", "Deploys are on Tuesdays")
	stopSecond()
	status, err = admin.GetStatus.Call(site.Context, elsewhere, admin.None{})
	require.NoError(t, err)
	assert.False(t, status.Running)

	t.Setenv(settings.DatabaseVariable, storetest.PostgresURL(t))
	_, err = gateway.Connect(site.Context, site.State)
	assert.ErrorContains(t, err, "holds no state")
}

func TestAHostGivesItsOwnPoolOrStore(t *testing.T) {
	site := gatewaytest.New(t)
	handle, err := sql.Open("pgx", storetest.PostgresURL(t))
	require.NoError(t, err)
	defer handle.Close()
	config := configure(t, site, oneChannel(site, nil))
	config.Database = handle
	_, stop := start(t, site, config)
	session := site.Ask("a", "do:session", "session: (")
	stop()

	config.Store, err = postgres.Open(site.Context, postgres.Config{Handle: handle, SharedDirs: []string{site.State}})
	require.NoError(t, err)
	defer config.Store.Close()
	_, err = gateway.New(site.Context, config)
	assert.ErrorContains(t, err, "only one of")
	config.Database = nil
	_, stop = start(t, site, config)
	assert.Contains(t, site.Ask("a", "/status", "essio"), strings.Trim(strings.TrimPrefix(session, "session: "), "()")[:8])
	stop()
	assert.NoError(t, config.Store.Check(site.Context), "it is left open")
}

func TestTheDatabasesPasswordIsKeptOutOfTheStateAndTheChat(t *testing.T) {
	site := gatewaytest.New(t)
	address, err := url.Parse(storetest.PostgresURL(t))
	require.NoError(t, err)
	if _, has := address.User.Password(); has {
		t.Skip("needs a database that asks for no password")
	}
	address.User = url.UserPassword(address.User.Username(), "correct/horse")
	start(t, site, configure(t, site, onPostgres(oneChannel(site, nil), address.String())))
	assert.NotContains(t, site.Ask("a", "echo correct/horse or correct%2Fhorse", "echo"), "horse")
	note, err := os.ReadFile(filepath.Join(site.State, "postgres.json"))
	require.NoError(t, err)
	assert.NotContains(t, string(note), "horse")
}

func TestAStateMovesToPostgresAndQwenCodeGoesOnOnEachReplica(t *testing.T) {
	database, command, site := storetest.PostgresURL(t), qwentest.Command(t), gatewaytest.New(t)
	model := qwentest.NewModel(t, func(request qwentest.Request) qwentest.Reply {
		heard := slices.DeleteFunc([]string{"apple", "banana", "cherry", "damson"}, func(fruit string) bool {
			return !slices.ContainsFunc(request.Messages, func(m qwentest.Message) bool { return m.Role == "user" && strings.Contains(m.Text, fruit) })
		})
		return qwentest.Say("Heard " + strings.Join(heard, " ") + ".")
	})
	machine := func(home, database string) gateway.Config {
		file := oneChannel(site, nil)
		if file["agent"] = (object{"command": command, "env": model.Env(home)}); database != "" {
			onPostgres(file, database)
		}
		loaded, err := settings.Load(site.Write(file), []string{"PATH=" + os.Getenv("PATH")})
		require.NoError(t, err)
		config := configure(t, site, file)
		config.Settings = loaded
		return config
	}
	first := t.TempDir()
	_, stop := start(t, site, machine(first, ""))
	site.Ask("a", "apple", "Heard apple.")
	site.Ask("a", `/schedule "0 9 * * *" Report`, "Report")
	_, err := gateway.Migrate(site.Context, machine(first, database))
	assert.ErrorContains(t, err, "in use")
	stop()

	_, err = gateway.New(site.Context, machine(first, database))
	assert.ErrorContains(t, err, "qtag migrate")
	done, err := gateway.Migrate(site.Context, machine(first, database))
	require.NoError(t, err)
	assert.Equal(t, 1, done.Transcripts)
	assert.Positive(t, done.Audit.Rows)
	assert.FileExists(t, done.Kept)
	_, err = gateway.New(site.Context, machine(first, ""))
	assert.ErrorContains(t, err, "kept in PostgreSQL")

	_, stop = start(t, site, machine(t.TempDir(), database))
	site.Ask("a", "banana", "Heard apple banana.")
	_, stopNext := start(t, site, machine(t.TempDir(), database))
	stop()
	site.Ask("a", "cherry", "Heard apple banana cherry.")
	start(t, site, machine(t.TempDir(), database))
	stopNext()
	site.Ask("a", "damson", "Heard apple banana cherry damson.")

	client := operate(t, site)
	jobs, err := admin.ListJobs.Call(site.Context, client, admin.JobFilter{})
	require.NoError(t, err)
	assert.Len(t, jobs, 1)
	proof, err := admin.VerifyAudit.Call(site.Context, client, admin.AuditCheck{Head: done.Audit.Head})
	require.NoError(t, err)
	assert.Greater(t, proof.Rows, done.Audit.Rows)
}
