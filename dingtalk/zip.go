package dingtalk

import (
	"archive/zip"
	"bytes"
	"hash/crc32"
	"io"
	"time"

	"qtag/channelbase"
)

// zipped wraps a file in an archive without compressing it, so that it is still
// streamed from where it lies, at a length that is known.
func zipped(file channelbase.File, now time.Time) (channelbase.File, error) {
	size, sum := file.Content.Size(), crc32.NewIEEE()
	if _, err := io.CopyN(sum, io.NewSectionReader(file.Content, 0, size), size); err != nil {
		return file, err
	}
	const utf8Name, version = 0x800, 20
	header := &zip.FileHeader{
		Name: file.Name, Flags: utf8Name, CreatorVersion: version, ReaderVersion: version,
		CRC32: sum.Sum32(), CompressedSize64: uint64(size), UncompressedSize64: uint64(size),
	}
	header.SetModTime(now) //nolint:staticcheck // CreateRaw does not read Modified.

	var frame bytes.Buffer // The archive without the content. Writes to it cannot fail.
	archive := zip.NewWriter(&frame)
	if _, err := archive.CreateRaw(header); err != nil {
		return file, err
	}
	_ = archive.Flush()
	head := frame.Len()
	// The writer must count the content, to say where the directory starts.
	tail := &skipper{skip: int64(head) + size}
	archive = zip.NewWriter(tail)
	entry, _ := archive.CreateRaw(header)
	if _, err := io.CopyN(entry, io.NewSectionReader(file.Content, 0, size), size); err != nil {
		return file, err
	}
	_ = archive.Close()

	parts := joined{sectionOf(frame.Bytes()), file.Content, sectionOf(tail.kept)}
	return channelbase.File{Name: file.Name + ".zip", Content: io.NewSectionReader(parts, 0, int64(head+len(tail.kept))+size)}, nil
}

func sectionOf(data []byte) *io.SectionReader {
	return io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data)))
}

// skipper keeps what is written after the first bytes.
type skipper struct {
	skip int64
	kept []byte
}

func (s *skipper) Write(data []byte) (int, error) {
	skipped := min(s.skip, int64(len(data)))
	s.skip, s.kept = s.skip-skipped, append(s.kept, data[skipped:]...)
	return len(data), nil
}

// joined is [io.MultiReader] with random access.
type joined []*io.SectionReader

func (j joined) ReadAt(into []byte, offset int64) (int, error) {
	rest := make([]io.Reader, len(j))
	for i, part := range j {
		skipped := min(offset, part.Size())
		rest[i], offset = io.NewSectionReader(part, skipped, part.Size()-skipped), offset-skipped
	}
	return io.ReadFull(io.MultiReader(rest...), into)
}
