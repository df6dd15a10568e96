//go:build unix

package replicas

import (
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"qtag/store/storetest"
)

// database is a PostgreSQL server of the test's own, which it may restart.
type database struct {
	URL string

	t          testing.TB
	bin, dir   string
	options    string
	credential *syscall.Credential
	running    bool
}

func newDatabase(t testing.TB, options string) *database {
	if os.Getenv(storetest.PostgresVariable) == "" {
		t.Skipf("set %s to run this, which starts a PostgreSQL of its own", storetest.PostgresVariable)
	}
	d, port := &database{t: t, bin: postgresPrograms(t)}, quietPort()
	d.URL = fmt.Sprintf("postgres://postgres@127.0.0.1:%d/postgres?sslmode=disable", port)
	d.options = fmt.Sprintf("-p %d -c listen_addresses=127.0.0.1 -c unix_socket_directories='' -c shared_buffers=32MB %s", port, options)
	var err error
	d.dir, err = os.MkdirTemp("", "qtag-postgres") //nolint:usetesting // another user must be able to reach it
	require.NoError(t, err)
	t.Cleanup(func() {
		if d.running {
			d.crash()
		}
		os.RemoveAll(d.dir)
	})
	if os.Getuid() == 0 { // as which PostgreSQL refuses to run
		nobody, err := user.Lookup("nobody")
		require.NoError(t, err)
		uid, _ := strconv.Atoi(nobody.Uid)
		gid, _ := strconv.Atoi(nobody.Gid)
		require.NoError(t, os.Chown(d.dir, uid, gid))
		d.credential = &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
	}
	d.run("initdb", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync")
	d.start()
	return d
}

func postgresPrograms(t testing.TB) string {
	if debian, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb"); len(debian) > 0 {
		return filepath.Dir(debian[len(debian)-1])
	}
	initdb, err := exec.LookPath("initdb")
	require.NoError(t, err, "this needs PostgreSQL's server programs")
	return filepath.Dir(initdb)
}

// quietPort is below those that the system hands out, so it stays free during a restart.
func quietPort() int {
	for {
		port := 10000 + rand.IntN(10000)
		if listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port)); err == nil {
			listener.Close()
			return port
		}
	}
}

func (d *database) run(program string, args ...string) {
	cmd := exec.Command(filepath.Join(d.bin, program), append([]string{"-D", filepath.Join(d.dir, "data")}, args...)...)
	cmd.Dir, cmd.Env, cmd.SysProcAttr = d.dir, []string{"PATH=" + os.Getenv("PATH")}, &syscall.SysProcAttr{Credential: d.credential}
	output, err := cmd.CombinedOutput()
	require.NoError(d.t, err, "%s", output)
}

func (d *database) start() {
	d.running = true
	d.run("pg_ctl", "-l", filepath.Join(d.dir, "log"), "-o", d.options, "-w", "-t", "180", "start")
}

// crash stops it with no checkpoint, so that it recovers from its log.
func (d *database) crash() {
	d.running = false
	d.run("pg_ctl", "-m", "immediate", "-w", "stop")
}

func (d *database) log() string {
	log, err := os.ReadFile(filepath.Join(d.dir, "log"))
	require.NoError(d.t, err)
	return string(log)
}
