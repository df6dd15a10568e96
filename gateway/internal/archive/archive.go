// Package archive packs folders that are in use into a zip file, and unpacks
// them. Zip, unlike tar, need not know a file's size before it is read.
package archive

import (
	"archive/zip"
	"compress/flate"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"
	"syscall"
)

// Writer writes an archive, which is whole only after Close.
type Writer struct{ *zip.Writer }

// NewWriter starts one. It favours speed, as a gateway may be running beside it.
func NewWriter(w io.Writer) Writer {
	out := zip.NewWriter(w)
	var compressor *flate.Writer
	out.RegisterCompressor(zip.Deflate, func(w io.Writer) (_ io.WriteCloser, err error) {
		if compressor == nil {
			compressor, err = flate.NewWriter(w, flate.BestSpeed)
		} else {
			compressor.Reset(w)
		}
		return compressor, err
	})
	return Writer{out}
}

// Add packs what is under a name in dir, if anything. Links are kept as links,
// and none leads the walk out of dir. What vanishes meanwhile is left out.
func (w Writer) Add(ctx context.Context, dir, name string) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	return fs.WalkDir(root.FS(), name, func(name string, _ fs.DirEntry, err error) error {
		if err == nil {
			err = w.add(root, name)
		}
		if errors.Is(err, fs.ErrNotExist) {
			err = nil
		}
		if err != nil {
			return err
		}
		return ctx.Err()
	})
}

func (w Writer) add(root *os.Root, name string) error {
	info, err := root.Lstat(name)
	if err != nil {
		return err
	}
	header := &zip.FileHeader{Name: name, Modified: info.ModTime()}
	header.SetMode(info.Mode())
	var content io.Reader = strings.NewReader("")
	switch info.Mode().Type() {
	case fs.ModeDir:
		header.Name += "/"
	case fs.ModeSymlink:
		target, err := root.Readlink(name)
		if err != nil {
			return err
		}
		content = strings.NewReader(target)
	case 0:
		file, err := root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0) // It may have become a pipe.
		if err != nil {
			return err
		}
		defer file.Close()
		header.Method, content = zip.Deflate, file
	default: // A socket or a pipe holds nothing.
		return nil
	}
	entry, err := w.CreateHeader(header)
	if err == nil {
		_, err = io.Copy(entry, content)
	}
	return err
}

// Unpack writes an archive's files into dir, and nowhere else, and syncs them.
func Unpack(ctx context.Context, archive *zip.Reader, dir string, progress func(done, total int)) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	for i, file := range archive.File {
		progress(i, len(archive.File))
		if err := errors.Join(ctx.Err(), unpack(root, file)); err != nil {
			return fmt.Errorf("%s: %w", file.Name, err)
		}
	}
	return nil
}

func unpack(root *os.Root, file *zip.File) error {
	if err := root.MkdirAll(path.Dir(file.Name), 0o700); err != nil || file.Mode().IsDir() {
		return err
	}
	content, err := file.Open()
	if err != nil {
		return err
	}
	defer content.Close()
	if file.Mode().Type() == fs.ModeSymlink {
		target, err := io.ReadAll(io.LimitReader(content, 1<<16))
		if err != nil {
			return err
		}
		return root.Symlink(string(target), file.Name)
	}
	out, err := root.OpenFile(file.Name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, file.Mode().Perm())
	if err != nil {
		return err
	}
	_, err = io.Copy(out, content) //nolint:gosec // The reader stops at the size that the entry declares.
	return errors.Join(err, out.Sync(), out.Close(), root.Chtimes(file.Name, file.Modified, file.Modified))
}
