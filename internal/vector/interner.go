package vector

import (
	"bytes"
	"hash/maphash"
)

var textSeed = maphash.MakeSeed()

// Interner gives each distinct string a code, counting from 0 in order of first sight.
// The zero value is ready. It holds no pointers per value, so the collector never walks it.
type Interner struct {
	values Dict
	slots  []uint64 // open addressing: the hash's high half, then code+1; 0 is free
	warmed uint32
}

// Len returns the number of distinct strings.
func (in *Interner) Len() int { return in.values.Len() }

// Bytes returns the memory that the interner takes.
func (in *Interner) Bytes() int64 { return in.values.Bytes() + 8*int64(len(in.slots)) }

// Dict returns the strings seen so far, by code. Later calls of Intern do not change it.
func (in *Interner) Dict() *Dict {
	snapshot := in.values
	return &snapshot
}

// Intern returns the code of value, copying it if it is new.
func (in *Interner) Intern(value []byte) uint32 { return in.intern(value, tagOf(value)) }

func tagOf(value []byte) uint64 { return maphash.Bytes(textSeed, value) >> 32 }

// coldSlots is the size from which a table and its strings no longer stay in a core's cache.
const coldSlots = 1 << 16

// InternAll appends to codes the code of each value of a dictionary.
func (in *Interner) InternAll(codes []uint32, values *Dict) []uint32 {
	var tags [TextsAtOnce]uint64
	for from := 0; from < values.Len(); from += TextsAtOnce {
		some := tags[:min(TextsAtOnce, values.Len()-from)]
		for i := range some {
			some[i] = tagOf(values.Value(uint32(from + i)))
		}
		if len(in.slots) >= coldSlots {
			in.warm(some)
		}
		for i, tag := range some {
			codes = append(codes, in.intern(values.Value(uint32(from+i)), tag))
		}
	}
	return codes
}

// warm reads the first slot of each tag, and the string that it likely stands for, as Dict.Warm does.
func (in *Interner) warm(tags []uint64) {
	var slots [TextsAtOnce]uint64
	var likely [TextsAtOnce]uint32
	mask := uint64(len(in.slots) - 1)
	for i, tag := range tags {
		slots[i] = in.slots[tag&mask]
	}
	for i, tag := range tags {
		if slots[i]>>32 == tag {
			likely[i] = max(uint32(slots[i]), 1) - 1
		}
	}
	in.warmed = in.values.Warm(likely[:len(tags)])
}

func (in *Interner) intern(value []byte, tag uint64) uint32 {
	if 2*in.Len() >= len(in.slots) {
		in.slots = GrowSlots(in.slots, make([]uint64, max(2*len(in.slots), 16)))
	}
	mask := uint64(len(in.slots) - 1)
	for at := tag & mask; ; at = (at + 1) & mask {
		slot := in.slots[at]
		if slot == 0 {
			code := in.values.Append(value)
			in.slots[at] = tag<<32 | uint64(code+1)
			return code
		}
		if code := uint32(slot) - 1; slot>>32 == tag && bytes.Equal(in.values.Value(code), value) {
			return code
		}
	}
}

// GrowSlots moves the slots of a linearly probed table to a larger, empty one, whose size is a power
// of two, and returns that. A slot is 0 if free, and otherwise holds its hash in the high 32 bits.
// The old table is used up.
func GrowSlots(slots, grown []uint64) []uint64 {
	mask := uint64(len(grown) - 1)
	used := 0
	for _, slot := range slots { // with no branch, since which are free cannot be predicted
		slots[used] = slot
		used += int((slot | -slot) >> 63)
	}
	for _, slot := range slots[:used] {
		at := slot >> 32 & mask
		for grown[at] != 0 {
			at = (at + 1) & mask
		}
		grown[at] = slot
	}
	return grown
}
