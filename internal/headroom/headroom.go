// Package headroom keeps bulk writes from taking the last of a disk. A single process has SQLite
// and etcd beside its scratch files and segments, and etcd ends the process if a write of its own fails.
package headroom

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// Bytes is what is left free.
const Bytes = 64 << 20

// stride is how much a Writer writes for each look at the disk.
const stride = 1 << 20

// Measure returns the bytes that may still be written to the disk of a path, and its size. That is 0
// on a file system that does not tell.
func Measure(path string) (free, size int64, err error) {
	var disk unix.Statfs_t
	if err := unix.Statfs(path, &disk); err != nil {
		return 0, 0, fmt.Errorf("measuring the disk of %s: %w", path, err)
	}
	return int64(disk.Bavail * uint64(disk.Bsize)), int64(disk.Blocks * uint64(disk.Bsize)), nil
}

// Leeway is how much of Bytes some work may take.
type Leeway int64

type leewayKey struct{}

// WithLeeway marks work that must be done before room can be freed. It may take most of Bytes.
func WithLeeway(ctx context.Context) context.Context {
	return context.WithValue(ctx, leewayKey{}, Leeway(Bytes/4*3))
}

// LeewayOf returns 0 unless the context is from WithLeeway.
func LeewayOf(ctx context.Context) Leeway {
	leeway, _ := ctx.Value(leewayKey{}).(Leeway)
	return leeway
}

// Check returns an error that is ENOSPC if so many more bytes would leave too little on the disk of a
// path. Writers that check at once may together pass the mark by what they write.
func Check(path string, bytes int64) error { return Leeway(0).Check(path, bytes) }

// Check is the function Check, with the mark lowered.
func (l Leeway) Check(path string, bytes int64) error {
	kept := Bytes - int64(l)
	// Where the room is unknown, the write decides.
	if free, size, err := Measure(path); err == nil && size > 0 && free < kept+bytes {
		return fmt.Errorf("%s: %w, but for the last %d MiB, which the server keeps free", path, unix.ENOSPC, kept>>20)
	}
	return nil
}

// Writer returns a file's Write behind Check. The file need not have a name any more.
func Writer(file *os.File) io.Writer { return Leeway(0).Writer(file) }

// Writer is the function Writer, with the mark lowered.
func (l Leeway) Writer(file *os.File) io.Writer { return &writer{file: file, leeway: l} }

type writer struct {
	file    *os.File
	leeway  Leeway
	checked int64 // the bytes that may still be written unchecked
}

func (w *writer) Write(p []byte) (int, error) {
	size := int64(len(p))
	if size > w.checked {
		ahead := max(size, stride)
		if err := w.leeway.Check(filepath.Dir(w.file.Name()), ahead); err != nil {
			return 0, err
		}
		w.checked = ahead
	}
	w.checked -= size
	return w.file.Write(p)
}
