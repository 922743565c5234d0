package indexing

import (
	"context"

	"github.com/ovate/ovate/internal/vector"
)

// loader turns the strips of a pile back into vectors. The zero value is ready.
type loader struct {
	buffer  []byte
	reader  stripReader
	strip   vector.Vector
	cast    vector.Vector
	recoded []uint32
}

// load fills dst with one column of all the pile's rows. Equal strings get equal codes.
func (l *loader) load(ctx context.Context, p *pile, c *column, dst *vector.Vector) error {
	dst.Reset(c.stored, int(p.rows))
	if c.stored.IsList() {
		dst.Elements.Reset(c.stored.Element(), 0)
	}
	var strings vector.Interner
	at := 0
	for i := range p.blocks {
		err := ctx.Err()
		if err == nil {
			l.reader.rest, err = p.blocks[i].read(p.file, c.id, &l.buffer)
		}
		if err != nil {
			return err
		}
		for len(l.reader.rest) > 0 {
			at += l.loadStrip(dst, at, &strings)
		}
	}
	switch {
	case c.stored.IsCoded():
		dst.Dict = strings.Dict()
	case c.stored.Element().IsCoded():
		dst.Elements.Dict = strings.Dict()
	}
	return nil
}

// loadAll returns the given columns of a pile, each at the position of its id.
func (l *loader) loadAll(ctx context.Context, p *pile, t *table, columns []*column) (*vector.Batch, error) {
	batch := &vector.Batch{Rows: int(p.rows), Columns: make([]*vector.Vector, t.width)}
	for _, c := range columns {
		batch.Columns[c.id] = &vector.Vector{}
		if err := l.load(ctx, p, c, batch.Columns[c.id]); err != nil {
			return nil, err
		}
	}
	return batch, nil
}

// loadStrip copies the next strip into dst from row at, and returns its number of rows.
func (l *loader) loadStrip(dst *vector.Vector, at int, strings *vector.Interner) int {
	l.reader.next(&l.strip)
	strip := &l.strip
	if strip.Type != dst.Type { // the column's type was widened by other rows, or it is absent here
		vector.Cast(strip, dst.Type, &l.cast)
		strip = &l.cast
	}
	if strip.Nulls != nil {
		copy(dst.EnsureNulls()[at:], strip.Nulls)
	}
	switch {
	case dst.Type.IsInteger():
		copy(dst.Longs[at:], strip.Longs)
	case dst.Type.IsFloating():
		copy(dst.Doubles[at:], strip.Doubles)
	case dst.Type.IsCoded():
		l.recode(dst.Codes[at:], strip, strings)
	default:
		l.appendLists(dst, at, strip, strings)
	}
	return strip.Len()
}

func (l *loader) recode(codes []uint32, strip *vector.Vector, strings *vector.Interner) {
	l.recoded = l.recoded[:0]
	if strip.Dict != nil {
		l.recoded = strings.InternAll(l.recoded, strip.Dict)
	}
	if strip.Nulls == nil {
		vector.Gather(codes, l.recoded, strip.Codes)
		return
	}
	for row, code := range strip.Codes {
		codes[row] = 0
		if !strip.Nulls[row] {
			codes[row] = l.recoded[code]
		}
	}
}

func (l *loader) appendLists(dst *vector.Vector, at int, strip *vector.Vector, strings *vector.Interner) {
	elements, more := dst.Elements, strip.Elements
	base := elements.Len()
	for row, end := range strip.Offsets[1:] {
		dst.Offsets[at+row+1] = uint32(base) + end
	}
	switch {
	case elements.Type.IsInteger():
		elements.Longs = append(vector.Grow(elements.Longs, more.Len()), more.Longs...)
	case elements.Type.IsFloating():
		elements.Doubles = append(vector.Grow(elements.Doubles, more.Len()), more.Doubles...)
	default:
		elements.Codes = vector.Grow(elements.Codes, more.Len())[:base+more.Len()]
		l.recode(elements.Codes[base:], more, strings)
	}
	if more.Nulls != nil || elements.Nulls != nil {
		elements.Nulls = append(elements.Nulls, make([]bool, elements.Len()-len(elements.Nulls))...)
		copy(elements.Nulls[base:], more.Nulls)
	}
}
