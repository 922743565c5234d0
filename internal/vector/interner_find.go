package vector

import "bytes"

// Find returns the code of a value that was interned. Calls of it may overlap each other.
func (in *Interner) Find(value []byte) (code uint32, found bool) {
	if len(in.slots) == 0 {
		return 0, false
	}
	tag := tagOf(value)
	mask := uint64(len(in.slots) - 1)
	for at := tag & mask; in.slots[at] != 0; at = (at + 1) & mask {
		if code := uint32(in.slots[at]) - 1; in.slots[at]>>32 == tag && bytes.Equal(in.values.Value(code), value) {
			return code, true
		}
	}
	return 0, false
}
