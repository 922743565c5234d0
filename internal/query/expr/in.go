package expr

import (
	"slices"
	"sync"

	"github.com/ovate/ovate/internal/schema"
	"github.com/ovate/ovate/internal/vector"
)

func bindIn(b *binding) Expr {
	x := asNumberFor(b.args[0], b.args[1:]...)
	var terms, numbers []Expr
	var values []*Const
	listed := false
	for _, arg := range b.args[1:] {
		c, ok := arg.(*Const)
		switch {
		case !ok || !x.Type().IsScalar() || !c.Type().IsScalar() || x.Type() == schema.Null || x.Type() == schema.String && c.Type().IsTime():
			terms = append(terms, b.call(Equal, x, arg))
		case x.Type() == schema.String && c.Type() != schema.String && !c.Value.Null:
			n, _ := numberOf(c.Value)
			numbers = append(numbers, stringConst(string(n.appendCanonical(nil))))
		default:
			listed = true
			if near := b.nearest(x.Type(), c.Value); near.offset == 0 {
				values = append(values, constantFor(withoutRenaming(x), near.Value))
			}
		}
	}
	if numbers != nil {
		terms = append(terms, b.call(In, append([]Expr{canonicalNumber(x)}, numbers...)...))
	}
	if listed {
		terms = append(terms, b.inConstants(withoutRenaming(x), values))
	}
	return b.call(Or, terms...)
}

// inConstants tests x against constants of its own type, which it sorts, null first.
func (b *binding) inConstants(x Expr, values []*Const) Expr {
	compare := func(a, b *Const) int { return vector.Compare(a.Value, b.Value) }
	slices.SortFunc(values, compare)
	values = slices.CompactFunc(values, func(a, b *Const) bool { return compare(a, b) == 0 })
	switch len(values) {
	case 0:
		return neverTrue(x)
	case 1:
		return comparisonCall(x, equal, values[0])
	}
	args := make([]Expr, len(values))
	for i, value := range values {
		args[i] = value
	}
	// The scan answers most lists from the constants, and then the set is never built.
	set := sync.OnceValue(func() *valueSet { return newValueSet(values) })
	return b.computeWith(schema.Boolean, kernel{run: func(f *frame) { set().mark(f) }}, x, args...)
}

// valueSet is the constants of an IN list.
type valueSet struct {
	hasNull bool
	texts   map[string]bool
	keys    []int64  // of numbers, ascending
	bits    []uint64 // key-keys[0] for each key, and then a spare word, if the keys lie close together
}

// maxSetBits keeps the bitmap of a set within the CPU's cache.
const maxSetBits = 1 << 20

func newValueSet(sorted []*Const) *valueSet {
	s := &valueSet{texts: map[string]bool{}}
	for _, c := range sorted {
		switch v := &c.Value; {
		case v.Null:
			s.hasNull = true
		case v.Type.IsInteger():
			s.keys = append(s.keys, v.Long)
		case v.Type.IsFloating():
			s.keys = append(s.keys, vector.DoubleKey(v.Double))
		default:
			s.texts[v.Text] = true
		}
	}
	if len(s.keys) == 0 {
		return s
	}
	if span := uint64(s.keys[len(s.keys)-1] - s.keys[0]); span < min(maxSetBits, 1024*uint64(len(s.keys))) {
		s.bits = make([]uint64, span/64+2)
		for _, key := range s.keys {
			at := uint64(key - s.keys[0])
			s.bits[at/64] |= 1 << (at % 64)
		}
	}
	return s
}

func (s *valueSet) mark(f *frame) {
	out, x := f.out.Longs, &f.args[0]
	switch {
	case x.Type.IsInteger():
		s.markKeys(out, x.Longs)
	case x.Type.IsFloating():
		for row, value := range x.Doubles {
			out[row] = vector.DoubleKey(value)
		}
		s.markKeys(out, out)
	default:
		for row := range out {
			out[row] = bit(!x.null(row) && s.texts[string(x.text(row))])
		}
	}
	if s.hasNull {
		nulls := f.out.EnsureNulls()
		for row, found := range out {
			nulls[row] = nulls[row] || found == 0
		}
	}
}

func (s *valueSet) markKeys(out, keys []int64) {
	if s.bits == nil {
		for row, key := range keys {
			_, found := slices.BinarySearch(s.keys, key)
			out[row] = bit(found)
		}
		return
	}
	first, spare := s.keys[0], uint64(len(s.bits)-1)
	for row, key := range keys {
		at := uint64(key - first)
		out[row] = int64(s.bits[min(at/64, spare)] >> (at % 64) & 1)
	}
}
