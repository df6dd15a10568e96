// Qtag makes a coding agent a resident of DingTalk and Feishu groups.
//
// "qtag run" starts the gateway. The other commands operate it, and work on its
// state whether or not it is running. See docs/cli.md.
package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"
	_ "time/tzdata" // A container often has no zones of its own.

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"qtag/gateway"
	"qtag/gateway/settings"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // A second signal ends the process at once.
	os.Exit(execute(ctx, os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}

// execute runs a command line and returns its exit status.
func execute(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	root := newRoot()
	root.SetArgs(args)
	root.SetIn(stdin)
	root.SetOut(stdout)
	root.SetErr(stderr)
	if err := root.ExecuteContext(ctx); err != nil {
		fmt.Fprintln(stderr, "qtag:", harmlessLines(err.Error()))
		return 1
	}
	return 0
}

func newRoot() *cobra.Command {
	root := &cobra.Command{
		Use: "qtag", Short: "Make a coding agent a resident of DingTalk and Feishu groups",
		SilenceUsage: true, SilenceErrors: true, PersistentPreRunE: refuseEmptyFlags,
	}
	if build, ok := debug.ReadBuildInfo(); ok {
		root.Version = build.Main.Version
	}
	root.PersistentFlags().String("state", "", "the state `folder` (default $QTAG_HOME, or ~/.qtag)")
	root.AddCommand(runCommand(), statusCommand(), roomsCommand(), whyCommand(), pairingCommand())
	root.AddCommand(undeliveredCommand(), resendCommand())
	root.AddCommand(migrateCommand())
	root.AddCommand(scheduleCommand(), memoryCommand(), budgetCommand(), auditCommand())
	root.AddCommand(append(approvalCommands(), pauseCommands()...)...)
	root.AddCommand(reloadCommand(), initCommand(), doctorCommand(), importCommand(), exportCommand(), backupCommand(), restoreCommand(), schemaCommand())
	addCompletions(root)
	return root
}

// refuseEmptyFlags keeps an unset shell variable from widening a room to everything.
func refuseEmptyFlags(cmd *cobra.Command, _ []string) (err error) {
	cmd.Flags().Visit(func(flag *pflag.Flag) {
		if flag.Value.Type() == "string" && flag.Value.String() == "" {
			err = fmt.Errorf("--%s is empty", flag.Name)
		}
	})
	return err
}

func stateDir(cmd *cobra.Command) (string, error) {
	if !cmd.Flag("state").Changed {
		return gateway.DefaultStateDir()
	}
	return pathFlag(cmd, "state")
}

// pathFlag reads "~" itself, since a shell does not after "--flag=".
func pathFlag(cmd *cobra.Command, name string) (string, error) {
	home, _ := os.UserHomeDir() // AbsolutePath says so if it is needed and missing.
	return settings.AbsolutePath(cmd.Flag(name).Value.String(), home)
}
