// Package spill keeps on disk the rows for which queries have no memory.
//
// A file has no name once it is open, so the system frees it even if the process is killed. It is
// a series of blocks, and only the process that wrote them knows where each lies:
//
//	block = CRC-32C of the rest (4 bytes, little-endian), Snappy block of vector.AppendBatch
package spill

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"sync"
	"sync/atomic"

	"github.com/dustin/go-humanize"
	"github.com/klauspost/compress/s2"
	"golang.org/x/sys/unix"

	"github.com/ovate/ovate/internal/fault"
	"github.com/ovate/ovate/internal/headroom"
	"github.com/ovate/ovate/internal/memory"
	"github.com/ovate/ovate/internal/vector"
)

// Disk is a folder for spill files, with a bound on their total size. It is safe for concurrent use.
type Disk struct {
	dir           string
	limit         int64
	used, written atomic.Int64
}

// Open makes the folder, or empties it of a file that a crash caught before it lost its name.
// A limit of 0 stands for half of the space that is then free.
func Open(dir string, limit int64) (*Disk, error) {
	if err := errors.Join(os.RemoveAll(dir), os.MkdirAll(dir, 0o700)); err != nil {
		return nil, fmt.Errorf("preparing the folder for spill files: %w", err)
	}
	if limit == 0 {
		free, _, err := headroom.Measure(dir)
		if err != nil {
			return nil, err
		}
		limit = free / 2
	}
	return &Disk{dir: dir, limit: limit}, nil
}

// Used returns the size of the files that are open.
func (d *Disk) Used() int64 { return d.used.Load() }

// Written returns the bytes that have ever been spilled.
func (d *Disk) Written() int64 { return d.written.Load() }

// File takes blocks from any number of goroutines.
type File struct {
	disk         *Disk
	file         *os.File
	budget       *memory.Budget
	size, blocks atomic.Int64
	closed       bool
}

// Create returns an empty file. Until it is closed, budget is charged for its writer's list of Blocks.
func (d *Disk) Create(budget *memory.Budget) (*File, error) {
	file, err := os.CreateTemp(d.dir, "")
	if err != nil {
		return nil, d.failure(err)
	}
	if err := os.Remove(file.Name()); err != nil {
		return nil, d.failure(errors.Join(err, file.Close()))
	}
	return &File{disk: d, file: file, budget: budget}, nil
}

func (d *Disk) failure(err error) error {
	if errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EDQUOT) {
		return fault.New(fault.Limit, "the query does not fit in memory, and the disk of %s is full; free some space, or raise --memory", d.dir)
	}
	return fmt.Errorf("spilling to disk: %w", err)
}

// Close frees the file, whose blocks must no longer be in use. It may be called again.
func (f *File) Close() {
	if f.closed {
		return
	}
	f.closed = true
	_ = f.file.Close() // nothing in it is wanted
	f.disk.used.Add(-f.size.Load())
	f.budget.Release(f.blocks.Load() * bytesPerBlock)
}

// Written returns the size that the file has, or had.
func (f *File) Written() int64 { return f.size.Load() }

// Block is a batch that is in a file.
type Block struct {
	Rows  int
	Bytes int64 // no less than the batch takes once it is read

	file         *File
	offset, size int64
}

const (
	bytesPerBlock = 64 // in a list that has room to grow
	checksumBytes = 4
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

type buffers struct{ plain, packed []byte }

var spareBuffers = sync.Pool{New: func() any { return new(buffers) }}

// Write adds a batch to the file.
func (f *File) Write(rows *vector.Batch) (Block, error) {
	b := spareBuffers.Get().(*buffers)
	defer spareBuffers.Put(b)
	b.plain = vector.AppendBatch(b.plain[:0], rows)
	most := s2.MaxEncodedLen(len(b.plain))
	if most < 0 {
		return Block{}, fault.New(fault.Limit, "a batch of %s is too large to spill", humanize.IBytes(uint64(len(b.plain))))
	}
	b.packed = vector.Resize(b.packed, checksumBytes+most)
	packed := b.packed[:checksumBytes+len(s2.EncodeSnappy(b.packed[checksumBytes:], b.plain))]
	binary.LittleEndian.PutUint32(packed, crc32.Checksum(packed[checksumBytes:], castagnoli))

	if err := f.budget.Reserve(bytesPerBlock); err != nil {
		return Block{}, err
	}
	f.blocks.Add(1)
	size := int64(len(packed))
	if err := headroom.Check(f.disk.dir, size); err != nil {
		return Block{}, f.disk.failure(err)
	}
	if f.disk.used.Add(size) > f.disk.limit {
		f.disk.used.Add(-size)
		return Block{}, fault.New(fault.Limit, "the queries that are running would spill more than the %s of disk allowed; ask for less, or raise --spill-limit",
			humanize.IBytes(uint64(f.disk.limit)))
	}
	block := Block{Rows: rows.Rows, Bytes: int64(len(b.plain)), file: f, offset: f.size.Add(size) - size, size: size}
	for _, column := range rows.Columns {
		for ; column.Type.IsList() && column.Len() > 0; column = column.Elements {
			block.Bytes += 8 * int64(column.Len())
		}
		block.Bytes += 8 * int64(column.Len())
	}
	if _, err := f.file.WriteAt(packed, block.offset); err != nil {
		return Block{}, f.disk.failure(err)
	}
	f.disk.written.Add(size)
	return block, nil
}

// Read returns the batch, which is the caller's to keep.
func (k Block) Read() (rows *vector.Batch, err error) {
	b := spareBuffers.Get().(*buffers)
	defer spareBuffers.Put(b)
	b.packed = vector.Resize(b.packed, int(k.size))
	_, err = k.file.file.ReadAt(b.packed, k.offset)
	if err == nil && binary.LittleEndian.Uint32(b.packed) != crc32.Checksum(b.packed[checksumBytes:], castagnoli) {
		err = errors.New("the checksum is wrong")
	}
	if err == nil {
		b.plain, err = s2.Decode(b.plain[:cap(b.plain)], b.packed[checksumBytes:])
	}
	if err == nil {
		rows, _, err = vector.ReadBatch(b.plain)
	}
	if err != nil {
		return nil, fmt.Errorf("reading the spill file %s at %d: %w", k.file.file.Name(), k.offset, err)
	}
	return rows, nil
}

// Run is some blocks, in order.
type Run []Block

// Size returns the totals of the blocks' Rows and Bytes.
func (r Run) Size() (rows int, bytes int64) {
	for _, block := range r {
		rows, bytes = rows+block.Rows, bytes+block.Bytes
	}
	return rows, bytes
}
