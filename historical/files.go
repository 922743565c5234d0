package historical

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/ovate/ovate/internal/deepstorage"
	"github.com/ovate/ovate/internal/fault"
	"github.com/ovate/ovate/internal/headroom"
	"github.com/ovate/ovate/internal/timeline"
	"github.com/ovate/ovate/segment"
)

const (
	copySuffix  = ".segment"
	asideSuffix = ".fetching"
	// ownerFile holds the id of the cluster whose segments the copies are.
	ownerFile = "cluster-id"
	// defaultDiskPercent is how much of the disk's room the cache takes if it is given no size.
	defaultDiskPercent = 80
)

// files finds a local file for each segment: the one in deep storage if that is a directory of
// this machine, and otherwise a copy. At most one call concerns a given segment at a time.
type files struct {
	store    deepstorage.Store
	dir      string
	capacity int64 // 0 only if there are no copies and no limit
	log      *slog.Logger
	sync     func(*os.File) error // tests make it fail

	found      map[timeline.SegmentID]int64 // the sizes of the copies that an earlier run left
	unassigned lastUses                     // as in unassignedFile
}

// openFiles counts the copies in the cache's folder, and removes those that a crash cut off.
func openFiles(config Config) (*files, error) {
	f := &files{store: config.DeepStorage, dir: config.Dir, capacity: config.Capacity, log: config.Log, sync: (*os.File).Sync}
	if _, local := f.store.(deepstorage.Local); local {
		return f, nil
	}
	err := os.MkdirAll(f.dir, 0o700)
	if err == nil {
		err = f.claim(config.ClusterID)
	}
	if err == nil {
		err = f.recount()
	}
	if err != nil {
		return nil, fmt.Errorf("opening the segment cache %s: %w", f.dir, err)
	}
	f.readUnassigned()
	return f, nil
}

// claim refuses a folder that another cluster filled. A node that is pointed at the wrong
// metadata store would otherwise delete all its copies.
func (f *files) claim(cluster string) error {
	path := filepath.Join(f.dir, ownerFile)
	owner, err := os.ReadFile(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return f.writeWhole(path, func(w io.Writer) error {
			_, err := io.WriteString(w, cluster)
			return err
		})
	case err == nil && string(owner) != cluster:
		return fmt.Errorf("it belongs to the cluster %q, and the metadata store to %q; correct --metadata, or delete the folder", owner, cluster)
	}
	return err
}

func (f *files) recount() error {
	listed, err := os.ReadDir(f.dir)
	if err != nil {
		return err
	}
	f.found = map[timeline.SegmentID]int64{}
	var bytes int64
	for _, file := range listed {
		number, isCopy := strings.CutSuffix(file.Name(), copySuffix)
		if id, err := strconv.ParseInt(number, 10, 64); isCopy && err == nil {
			info, err := file.Info()
			if err != nil {
				return err
			}
			f.found[timeline.SegmentID(id)], bytes = info.Size(), bytes+info.Size()
		} else if strings.HasSuffix(file.Name(), asideSuffix) {
			if err := os.Remove(filepath.Join(f.dir, file.Name())); err != nil {
				return err
			}
		}
	}
	if f.capacity == 0 {
		free, _, err := headroom.Measure(f.dir)
		if err != nil {
			return err
		}
		f.capacity = max(1, (free+bytes)/100*defaultDiskPercent)
	}
	f.log.Info("counted the segment cache", "segments", len(f.found),
		"size", humanize.IBytes(uint64(bytes)), "capacity", humanize.IBytes(uint64(f.capacity)))
	return nil
}

// sizeOfCopy returns the room that a segment takes in the cache.
func (f *files) sizeOfCopy(s *timeline.Segment) int64 {
	if _, local := f.store.(deepstorage.Local); local {
		return 0
	}
	return s.Size
}

func (f *files) pathOfCopy(id timeline.SegmentID) string {
	return filepath.Join(f.dir, strconv.FormatInt(int64(id), 10)+copySuffix)
}

// stamp tells whether a file has been written to. It is zero for one that is not there.
type stamp struct{ size, modified int64 }

func stampOf(path string) stamp {
	info, err := os.Stat(path)
	if err != nil {
		return stamp{}
	}
	return stamp{info.Size(), info.ModTime().UnixNano()}
}

// open returns a segment whose every byte is as it was committed, and the stamp of its file. A
// file that was checked before, and has the same stamp, is only mapped.
func (f *files) open(ctx context.Context, wanted *timeline.Segment, checked stamp) (opened *segment.Segment, _ stamp, err error) {
	path := f.pathOfCopy(wanted.ID)
	if local, ok := f.store.(deepstorage.Local); ok {
		if path, err = local.LocalPath(wanted.Path); err != nil {
			return nil, stamp{}, err
		}
	}
	if checked != (stamp{}) && checked == stampOf(path) {
		if opened, err = segment.Open(path); err == nil {
			return opened, checked, nil
		}
	}
	opened, err = f.checkOrFetch(ctx, path, wanted)
	return opened, stampOf(path), err
}

func (f *files) checkOrFetch(ctx context.Context, path string, wanted *timeline.Segment) (*segment.Segment, error) {
	opened, err := openChecked(path, wanted)
	if _, local := f.store.(deepstorage.Local); local || err == nil || errors.Is(err, segment.ErrTooNew) && checkIdentity(path, wanted) == nil {
		return opened, err
	}
	if !errors.Is(err, fs.ErrNotExist) {
		f.log.Warn("fetching a segment again, since its copy is bad", "cause", err)
		f.remove(wanted.ID)
	}
	err = f.writeWhole(path, func(w io.Writer) error {
		return deepstorage.Fetch(ctx, f.store, wanted.Path, wanted.Size, wanted.Checksum, w)
	})
	if err != nil {
		return nil, err
	}
	return openChecked(path, wanted)
}

// writeWhole makes a file that is whole or absent, whenever the power fails.
func (f *files) writeWhole(path string, write func(io.Writer) error) error {
	aside, err := os.CreateTemp(f.dir, "*"+asideSuffix)
	if err != nil {
		return err
	}
	defer os.Remove(aside.Name()) // finds nothing after the rename
	if err = write(headroom.Writer(aside)); err == nil {
		err = f.sync(aside)
	}
	if err = errors.Join(err, aside.Close()); err == nil {
		err = os.Rename(aside.Name(), path)
	}
	if err != nil {
		return err
	}
	dir, err := os.Open(f.dir)
	if err != nil {
		return err
	}
	defer dir.Close()
	return f.sync(dir)
}

func openChecked(path string, wanted *timeline.Segment) (*segment.Segment, error) {
	opened, err := segment.Open(path)
	if err != nil {
		return nil, err
	}
	if err = fault.Contain(opened.Verify); err == nil {
		err = checkIdentity(path, wanted)
	}
	if err != nil {
		opened.Release()
		return nil, err
	}
	return opened, nil
}

// checkIdentity catches what a segment's own checksums cannot: a sound file that is another one.
func checkIdentity(path string, wanted *timeline.Segment) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	sum := deepstorage.NewChecksum()
	size, err := io.Copy(sum, file)
	if err == nil && (size != wanted.Size || sum.Sum32() != wanted.Checksum) {
		return fmt.Errorf("%w: %s has %d bytes with checksum %08x, and %d with %08x were committed",
			segment.ErrCorrupt, path, size, sum.Sum32(), wanted.Size, wanted.Checksum)
	}
	return err
}

// remove deletes a segment's copy, if it has one. A mapping of it stays readable.
func (f *files) remove(id timeline.SegmentID) {
	if _, local := f.store.(deepstorage.Local); local {
		return
	}
	if err := os.Remove(f.pathOfCopy(id)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		f.log.Warn("cannot delete a copy of a segment", "error", err)
	}
}
