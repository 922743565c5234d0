package vector

import (
	"bytes"
	"math"
	"strings"
	"time"

	"github.com/ovate/ovate/internal/schema"
)

// CastExactly is Cast for values that are to be stored under a type that the user chose. It also
// returns the rows, in order, that would lose their value or its fraction, or change its meaning.
// Times convert to and from ISO 8601 text, read in the zone. The result may be src.
func CastExactly(src *Vector, to schema.Type, zone *time.Location) (dst *Vector, lost []int) {
	from := src.Type
	if from == to {
		return src, nil
	}
	src, dst = new(Expander).Expand(src), &Vector{}
	if from.IsTimed() && !to.IsTimed() {
		return CastExactly(WithoutTimes(src), to, zone)
	}
	Cast(src, to, dst)
	holds := func(row int) bool { return !dst.IsNull(row) }
	switch {
	case from == schema.Null:
		return dst, nil
	case from.IsSketch() || to.IsSketch() || from.IsArray() && !to.IsArray() && to != schema.JSON && to != schema.MultiString:
		holds = func(int) bool { return false }
	case to == schema.JSON || to.IsTimed():
	case to.IsList():
		return castListsExactly(src, to, zone)
	case from == schema.JSON && to == schema.String:
		holds = func(row int) bool { return !dst.IsNull(row) && !IsJSONArray(src.Text(row)) }
	case from == schema.JSON || from == schema.MultiString && to != schema.String:
		texts, lostAsText := CastExactly(src, schema.String, zone)
		dst, lost = CastExactly(texts, to, zone)
		return dst, mergeRows(src.Len(), lostAsText, lost)
	case to == schema.String && from != schema.Long && from.IsInteger():
		return spellOut(src, zone), nil
	case to.IsInteger():
		holds = func(row int) bool { return setWhole(dst, src, row, zone) }
	}
	for row := range src.Len() {
		if !src.IsNull(row) && !holds(row) {
			lost = append(lost, row)
		}
	}
	return dst, lost
}

// HasHugeLong reports whether v, or its elements, has a Long that a double might round.
func HasHugeLong(v *Vector) bool {
	if v.Type.Element() != schema.Long {
		return false
	}
	if v.Type.IsList() {
		v = v.Elements
	}
	if lo, hi := MinMax(v.Longs); lo >= -schema.MaxExactLong && hi <= schema.MaxExactLong {
		return false
	}
	for row, n := range v.Longs {
		if schema.IsHugeLong(n) && !v.IsNull(row) {
			return true
		}
	}
	return false
}

// setWhole corrects a row of dst, which is held as longs, and reports whether it has the value of src.
func setWhole(dst, src *Vector, row int, zone *time.Location) bool {
	n, exact := int64(0), true
	switch {
	case src.Type.IsInteger():
		n = src.Longs[row]
	case src.Type.IsFloating():
		x := src.Doubles[row]
		n, exact = int64(x), FitsLong(x) && x == math.Trunc(x)
	default:
		n, exact = parseWhole(src.Text(row), dst.Type, zone)
	}
	if exact && dst.Type.IsTime() && !schema.UsualMillis.Contains(n) {
		_, mistaken := TimeLookalike(src.Value(row))
		exact = !mistaken
	}
	if dst.Type == schema.Date && exact {
		civil, _ := schema.CivilAt(n, zone)
		n, exact = schema.Civil{Year: civil.Year, Month: civil.Month, Day: civil.Day}.In(zone)
	}
	if dst.Longs[row] = n; dst.Nulls != nil {
		dst.Nulls[row] = false
	}
	return exact && (dst.Type != schema.Boolean || n == 0 || n == 1)
}

// TimeLookalike returns what a value that is given for a time looks like, if it is a number that is
// unlikely to be milliseconds.
func TimeLookalike(v Value) (_ schema.Lookalike, found bool) {
	switch {
	case v.Null:
	case v.Type == schema.Long:
		return schema.LookalikeOf(v.Long)
	case v.Type.IsFloating() && FitsLong(v.Double):
		return schema.LookalikeOf(int64(v.Double))
	case v.Type == schema.String && len(strings.TrimSpace(v.Text)) != len("20150912"): // as text, that is ISO 8601
		if n, _, ok := ParseTruncated([]byte(v.Text)); ok {
			return schema.LookalikeOf(n)
		}
	}
	return schema.Lookalike{}, false
}

func parseWhole(text []byte, to schema.Type, zone *time.Location) (n int64, exact bool) {
	switch {
	case to.IsTime():
		millis, err := schema.ParseTimeOrMillis(string(text), zone)
		if _, isWhole := ParseLong(text); err == nil || isWhole {
			return millis, err == nil
		}
	case to == schema.Boolean && bytes.EqualFold(text, []byte("true")):
		return 1, true
	case to == schema.Boolean && bytes.EqualFold(text, []byte("false")):
		return 0, true
	}
	n, dropped, ok := ParseTruncated(text)
	return n, ok && dropped == 0
}

// spellOut writes truths and times as text.
func spellOut(src *Vector, zone *time.Location) *Vector {
	texts := NewBuilder(schema.String)
	var text []byte
	for row, n := range src.Longs {
		switch {
		case src.IsNull(row):
			texts.AppendNull()
		case src.Type != schema.Boolean:
			text = schema.AppendTime(text[:0], n, zone)
			texts.AppendText(text)
		case n == 0:
			texts.AppendText([]byte("false"))
		default:
			texts.AppendText([]byte("true"))
		}
	}
	return texts.Finish()
}

func castListsExactly(src *Vector, to schema.Type, zone *time.Location) (_ *Vector, lost []int) {
	lists := &Vector{}
	Cast(src, schema.ArrayOf(src.Type.Element()), lists)
	elements, lostElements := CastExactly(lists.Elements, to.Element(), zone)
	for row := range src.Len() {
		loses := lists.IsNull(row) && !src.IsNull(row)
		for len(lostElements) > 0 && lostElements[0] < int(lists.Offsets[row+1]) {
			loses, lostElements = loses || !src.IsNull(row), lostElements[1:]
		}
		if loses {
			lost = append(lost, row)
		}
	}
	lists.Type, lists.Elements = to, elements
	return lists, lost
}

func mergeRows(rows int, a, b []int) (merged []int) {
	if len(a) == 0 {
		return b
	}
	marked := make([]bool, rows)
	for _, row := range append(a, b...) {
		marked[row] = true
	}
	for row, isMarked := range marked {
		if isMarked {
			merged = append(merged, row)
		}
	}
	return merged
}
