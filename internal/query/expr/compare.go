package expr

import (
	"bytes"
	"math"

	"github.com/ovate/ovate/internal/schema"
	"github.com/ovate/ovate/internal/vector"
)

// outcomes is a comparison, as the set of the orders of its operands that make it true.
type outcomes uint8

const (
	below outcomes = 1 << iota
	equal
	above
)

var comparisonNames = [...]string{
	below: Less, below | equal: LessEqual, equal: Equal, below | above: NotEqual, above | equal: GreaterEqual, above: Greater,
}

// swapped returns the comparison that means the same with its operands exchanged.
func (o outcomes) swapped() outcomes { return o&equal | o&below<<2 | o&above>>2 }

// accepts returns 1 if an order of -1, 0 or 1 makes the comparison true.
func (o outcomes) accepts(order int64) int64 { return int64(o) >> (uint64(order+1) & 3) & 1 }

func comparisonFunctions() []*Function {
	comparison := func(o outcomes, relation string, example Example) *Function {
		return &Function{
			Name: comparisonNames[o], Signature: "a ANY, b ANY", Description: "Whether `a` " + relation + " `b`.",
			Example: example, bind: func(b *binding) Expr { return bindComparison(b, o) },
		}
	}
	return []*Function{
		comparison(equal, "equals", given(2, "2.0").gives(true)),
		comparison(below|above, "differs from", given(1, nil).gives(nil)),
		comparison(below, "is less than", given("10", "9").gives(true)),
		comparison(below|equal, "is at most", given(2, 2.5).gives(true)),
		comparison(above, "is greater than", given("10", 9).gives(true)),
		comparison(above|equal, "is at least", given(2, 3).gives(false)),
		{
			Name: "is_not_distinct_from", Native: names("notdistinctfrom"), Signature: "a ANY, b ANY",
			Description: "Whether the two are equal or both null. Never null.",
			Example:     given(nil, nil).gives(true),
			bind: func(b *binding) Expr {
				bothNull := b.call(And, b.call(IsNull, b.args[0]), b.call(IsNull, b.args[1]))
				return b.call(Or, b.call(IsTrue, b.call(Equal, b.args...)), bothNull)
			},
		}, {
			Name: "is_distinct_from", Native: names("isdistinctfrom"), Signature: "a ANY, b ANY",
			Description: "Whether the two differ, or only one is null. Never null.",
			Example:     given(1, nil).gives(true),
			bind:        func(b *binding) Expr { return b.call(Not, b.call("is_not_distinct_from", b.args...)) },
		}, {
			Name: Between, Signature: "x ANY, low ANY, high ANY",
			Description: "Whether `x` is at least `low` and at most `high`.",
			Example:     given(5, 1, 5).gives(true),
			bind:        bindBetween,
		}, {
			Name: "between_strict", Signature: "x ANY, low ANY, high ANY, lowStrict LITERAL, highStrict LITERAL",
			Description: "Like `between`, without the ends that are strict.",
			Example:     given(5, 1, 5, false, true).gives(false),
			bind:        bindBetweenStrict,
		}, {
			Name: In, Signature: "x ANY, [value ANY...]",
			Description: "Whether `x` equals any value. If it equals none and one is null, the result is null.",
			Example:     given(2, 1, 2, 3).gives(true),
			bind:        bindIn,
		},
	}
}

func bindComparison(b *binding, o outcomes) Expr {
	x, y := b.args[0], b.args[1]
	switch {
	case isNullConst(x) || isNullConst(y) || x.Type() == schema.Null || y.Type() == schema.Null:
		return nullConst(schema.Boolean)
	case x.Type().IsSketch() || y.Type().IsSketch():
		return b.reject("a sketch cannot be compared; compare its estimate")
	case x.Type().IsArray() || y.Type().IsArray():
		x, y = b.alike(AsArray(x), AsArray(y))
		return comparisonCall(x, o, y)
	case x.Type() == schema.JSON && y.Type() == schema.JSON:
		return comparisonCall(x, o, y)
	case x.Type() == schema.JSON || y.Type() == schema.JSON: // it is compared as the string or number that it holds
		scalar := param{kind: scalarParam}
		return b.call(comparisonNames[o], b.convert(x, scalar), b.convert(y, scalar))
	case isConst(x) && (!isConst(y) || x.Type() == schema.String && y.Type() != schema.String):
		return b.call(comparisonNames[o.swapped()], y, x)
	case x.Type().IsTime() && y.Type() == schema.String && !isConst(y):
		y = b.cast(y, schema.Timestamp)
	case y.Type().IsTime() && x.Type() == schema.String:
		x = b.cast(x, schema.Timestamp)
	}
	x = asNumberFor(x, y)
	if c, ok := y.(*Const); ok && (x.Type() != schema.String || c.Type() == schema.String) {
		return b.compareWithConstant(withoutRenaming(x), o, b.nearest(x.Type(), c.Value))
	}
	if !heldAlike(x.Type(), y.Type()) {
		return b.call(comparisonNames[o], orderOfNumbers(x, y), longConst(0))
	}
	return comparisonCall(x, o, y)
}

// withoutRenaming looks through a cast between Long and Timestamp, so that the scan sees the column.
func withoutRenaming(e Expr) Expr {
	if cast, ok := asCall(e, Cast); ok && isWhole(cast.Result) && isWhole(cast.Args[0].Type()) {
		return cast.Args[0]
	}
	return e
}

func heldAlike(a, b schema.Type) bool {
	return a.IsInteger() == b.IsInteger() && a.IsFloating() == b.IsFloating()
}

func comparisonCall(x Expr, o outcomes, y Expr) Expr {
	k := kernel{run: func(f *frame) { runComparison(f, o) }}
	return fold(&Call{Func: byName[comparisonNames[o]], Args: []Expr{x, y}, Result: schema.Boolean, kernel: k, operands: 2})
}

// compareWithConstant compares x with a value of its own type, to the same effect.
func (b *binding) compareWithConstant(x Expr, o outcomes, near neighbour) Expr {
	if near.Null {
		return nullConst(schema.Boolean)
	}
	if near.offset != 0 { // x cannot equal the constant, and is on the same side of it as its neighbour is
		o &^= equal
		switch {
		case o == 0:
			return neverTrue(x)
		case o == below|above:
			return b.call(Not, neverTrue(x))
		case o == below && near.offset > 0, o == above && near.offset < 0:
			o |= equal
		}
	}
	return comparisonCall(x, o, constantFor(x, near.Value))
}

// constantFor gives a value that is held as x is the type of x.
func constantFor(x Expr, v vector.Value) *Const {
	if x.Type() != schema.Boolean || v.Long == 0 || v.Long == 1 {
		v.Type = x.Type()
	}
	return NewConst(v)
}

// neverTrue returns a comparison that is false, except that it is null where x is.
func neverTrue(x Expr) Expr {
	least := vector.LongValue(math.MinInt64)
	switch {
	case x.Type().IsFloating():
		least = vector.DoubleValue(math.Inf(-1))
	case x.Type() == schema.String:
		least = vector.StringValue("")
	}
	return comparisonCall(x, below, constantFor(x, least))
}

func bindBetween(b *binding) Expr {
	from, to := b.call(GreaterEqual, b.args[0], b.args[1]), b.call(LessEqual, b.args[0], b.args[2])
	low, lowOK := asCall(from, GreaterEqual)
	high, highOK := asCall(to, LessEqual)
	if !lowOK || !highOK || !Same(low.Args[0], high.Args[0]) || !low.Args[0].Type().IsScalar() || !isConst(low.Args[1]) || !isConst(high.Args[1]) {
		return b.call(And, from, to)
	}
	return b.compute(schema.Boolean, kernel{run: runBetween}, low.Args[0], low.Args[1], high.Args[1])
}

func bindBetweenStrict(b *binding) Expr {
	from, to := above|equal, below|equal
	if b.literal(3, schema.Boolean).Long == 1 {
		from = above
	}
	if b.literal(4, schema.Boolean).Long == 1 {
		to = below
	}
	if from&to == equal {
		return b.call(Between, b.args[:3]...)
	}
	return b.call(And, b.call(comparisonNames[from], b.args[0], b.args[1]), b.call(comparisonNames[to], b.args[0], b.args[2]))
}

func runComparison(f *frame, o outcomes) {
	out, x, y := f.out.Longs, &f.args[0], &f.args[1]
	switch {
	case x.Type.IsList():
		for row := range out {
			out[row] = o.accepts(int64(compareAt(x, y, row)))
		}
	case x.Type.IsCoded():
		for row := range out {
			if !f.out.IsNull(row) {
				out[row] = o.accepts(int64(bytes.Compare(x.text(row), y.text(row))))
			}
		}
	case y.isConst() && !x.isConst():
		// Each comparison with a constant is a range of keys, or all that is outside one.
		low, high, outside := constantKey(y), constantKey(y), bit(o&equal == 0)
		if (o&below != 0) == (outside == 0) {
			low = math.MinInt64
		}
		if (o&above != 0) == (outside == 0) {
			high = math.MaxInt64
		}
		markRange(out, x, low, high, outside)
	case x.Type.IsInteger():
		for row := range out {
			out[row] = o.accepts(order(x.Longs[row&x.mask], y.Longs[row&y.mask]))
		}
	default:
		for row := range out {
			out[row] = o.accepts(order(vector.DoubleKey(x.Doubles[row&x.mask]), vector.DoubleKey(y.Doubles[row&y.mask])))
		}
	}
}

// order is cmp.Compare without branches.
func order(a, b int64) int64 { return bit(a > b) - bit(a < b) }

func constantKey(o *operand) int64 {
	if o.Type.IsInteger() {
		return o.Longs[0]
	}
	return vector.DoubleKey(o.Doubles[0])
}

// markRange sets out to 1 where low <= x <= high, or the reverse if outside is 1.
func markRange(out []int64, x *operand, low, high, outside int64) {
	if x.Type.IsInteger() {
		vector.MarkRange(out, x.Longs, low, high, outside)
		return
	}
	width := uint64(high - low)
	for row, value := range x.Doubles[:len(out)] {
		out[row] = bit(uint64(vector.DoubleKey(value)-low) <= width) ^ outside
	}
}

func runBetween(f *frame) {
	out, x, low, high := f.out.Longs, &f.args[0], &f.args[1], &f.args[2]
	switch {
	case x.Type == schema.String:
		for row := range out {
			out[row] = bit(!f.out.IsNull(row) && compareAt(x, low, row) >= 0 && compareAt(x, high, row) <= 0)
		}
	case constantKey(low) > constantKey(high):
		clear(out)
	default:
		markRange(out, x, constantKey(low), constantKey(high), 0)
	}
}

// compareAt orders a row of two operands that are held alike.
func compareAt(a, b *operand, row int) int {
	return vector.CompareCells(a.Vector, row&a.mask, b.Vector, row&b.mask)
}
