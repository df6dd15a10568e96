package main

import (
	"errors"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"qtag/gateway/admin"
	"qtag/memory"
)

func memoryCommand() *cobra.Command {
	var change admin.MemoryWrite
	cmd := command("memory <channel> <room>", "Print a room's memory, or change it")
	cmd.Flags().StringVar(&change.Content, "append", "", "add this `fact`")
	source := cmd.Flags().String("replace", "", "replace the memory with this `file`, or with standard input for -")
	cmd.Flags().StringVar(&change.Revision, "revision", "", "with --replace, refuse if the memory has changed since --json showed this `revision`")
	cmd.MarkFlagsMutuallyExclusive("append", "replace")
	cmd.MarkFlagsMutuallyExclusive("append", "revision")
	cmd.Flags().Bool("json", false, "print JSON")

	read := perform(admin.ReadMemory, func(args []string) admin.MemoryRef { return admin.MemoryRef{Place: placeArgs(args)} },
		func(s *screen, m admin.RoomMemory) { s.copy(strings.NewReader(m.Content)) })
	write := perform(admin.WriteMemory, func(args []string) admin.MemoryWrite {
		change.Actor, change.Place = actor(), placeArgs(args)
		return change
	}, func(s *screen, m admin.RoomMemory) {
		if m.Changed {
			s.line("Stored.")
		} else {
			s.line("Nothing changed.")
		}
	})
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		switch {
		case cmd.Flag("replace").Changed:
			change.Mode = "replace"
			if change.Content, err = readText(*source, cmd.InOrStdin()); err != nil {
				return err
			}
		case !cmd.Flag("append").Changed:
			return read(cmd, args)
		}
		return write(cmd, args)
	}
	return cmd
}

func readText(path string, source io.Reader) (string, error) {
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return "", err
		}
		defer file.Close()
		source = file
	}
	data, err := io.ReadAll(io.LimitReader(transform.NewReader(source, unicode.BOMOverride(transform.Nop)), memory.MaxBytes+1))
	switch {
	case len(data) > memory.MaxBytes:
		return "", errors.New("a memory is at most 16 MiB")
	case err == nil && !utf8.Valid(data):
		return "", errors.New("the text is not UTF-8; save it as UTF-8")
	}
	return string(data), err
}
