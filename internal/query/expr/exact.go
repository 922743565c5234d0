package expr

// This file compares longs, doubles and numeric text with each other, losing no digits.

import (
	"cmp"
	"math"
	"strconv"
	"strings"

	"github.com/ovate/ovate/internal/schema"
	"github.com/ovate/ovate/internal/vector"
)

// number is a long, a double or numeric text, as seen from both kinds of column.
type number struct {
	long   int64 // the nearest long towards zero
	offset int   // the sign of the number minus long
	double float64
}

func longNumber(n int64) number { return number{long: n, double: float64(n)} }

func doubleNumber(x float64) number {
	switch {
	case vector.FitsLong(x):
		return number{int64(x), cmp.Compare(x, math.Trunc(x)), x}
	case x < 0:
		return number{math.MinInt64, -1, x}
	}
	return number{math.MaxInt64, 1, x} // NaN too, which is greater than every number
}

func parseNumber(text []byte) (number, bool) {
	x, ok := vector.ParseDouble(text)
	if !ok {
		return number{}, false
	}
	if n, offset, fits := vector.ParseTruncated(text); fits {
		return number{n, offset, x}, true
	}
	if x < 0 {
		return number{math.MinInt64, -1, x}, true
	}
	return number{math.MaxInt64, 1, x}, true
}

func numberOf(v vector.Value) (number, bool) {
	switch {
	case v.Type.IsInteger():
		return longNumber(v.Long), true
	case v.Type.IsFloating():
		return doubleNumber(v.Double), true
	}
	return parseNumber([]byte(v.Text))
}

// compare is exact if either number is whole. Otherwise it compares the nearest doubles.
func (n number) compare(other number) int {
	if n.offset != 0 && other.offset != 0 {
		return cmp.Compare(vector.DoubleKey(n.double), vector.DoubleKey(other.double))
	}
	return cmp.Or(cmp.Compare(n.long, other.long), cmp.Compare(n.offset, other.offset))
}

// appendCanonical writes text that two numbers share exactly when they compare as equal.
func (n number) appendCanonical(dst []byte) []byte {
	if n.offset == 0 {
		return strconv.AppendInt(dst, n.long, 10)
	}
	return vector.AppendDouble(dst, n.double, 64)
}

func (r row) number(arg int) (number, bool) {
	switch t := r.args[arg].Type; {
	case t.IsInteger():
		return longNumber(r.long(arg)), true
	case t.IsFloating():
		return doubleNumber(r.double(arg)), true
	}
	return parseNumber(r.text(arg))
}

var (
	orderFunction = &Function{Name: "order_of_numbers", kernel: longRows(func(r row) (int64, error) {
		x, xOK := r.number(0)
		y, yOK := r.number(1)
		if !xOK || !yOK {
			return 0, errNull
		}
		return int64(x.compare(y)), nil
	})}
	canonicalFunction = &Function{Name: "canonical_number", kernel: textRows(func(dst []byte, r row) ([]byte, error) {
		if n, ok := r.number(0); ok {
			return n.appendCanonical(dst), nil
		}
		return nil, errNull
	})}
)

// orderOfNumbers returns -1, 0 or 1 as x is below, at or above y, and null if one is not a number.
func orderOfNumbers(x, y Expr) Expr {
	b := binding{function: orderFunction}
	return b.compute(schema.Long, orderFunction.kernel, x, y)
}

// canonicalNumber returns number.appendCanonical of x, and null if that is not a number.
func canonicalNumber(x Expr) Expr {
	b := binding{function: canonicalFunction}
	return b.compute(schema.String, canonicalFunction.kernel, x)
}

// neighbour is the value of a column's type that stands for a constant. No value of that type
// lies between the two.
type neighbour struct {
	vector.Value     // null if the constant cannot be compared with the column
	offset       int // the sign of the constant minus the value
}

// nearest returns the neighbour of a constant in a type. For String, the constant must be text.
func (b *binding) nearest(t schema.Type, c vector.Value) neighbour {
	switch isText := c.Type == schema.String; {
	case c.Null || t == schema.String:
		return neighbour{Value: c}
	case isText && t.IsTime():
		millis, err := schema.ParseTimeOrMillis(c.Text, b.env.zone())
		b.fail(err)
		return neighbour{Value: vector.TimestampValue(millis)}
	case isText && t == schema.Boolean && (strings.EqualFold(c.Text, "true") || strings.EqualFold(c.Text, "false")):
		return neighbour{Value: vector.BooleanValue(strings.EqualFold(c.Text, "true"))}
	}
	n, ok := numberOf(c)
	switch {
	case !ok:
		return neighbour{Value: vector.NullValue(t)}
	case t.IsInteger():
		return neighbour{vector.LongValue(n.long), n.offset}
	}
	x := n.double
	if t == schema.Float {
		x = float64(float32(x))
	}
	// A decimal means the nearest value that the column can hold, as it did when it was stored.
	// A long, and a decimal too large for the column, mean just what they say.
	near := neighbour{Value: vector.DoubleValue(x)}
	if c.Type.IsInteger() || c.Type == schema.String && n.offset == 0 || math.IsInf(x, 0) {
		near.offset = n.compare(doubleNumber(x))
	}
	return near
}
