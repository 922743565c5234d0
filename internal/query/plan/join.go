package plan

import (
	"slices"

	"github.com/ovate/ovate/internal/query/expr"
	"github.com/ovate/ovate/internal/schema"
	"github.com/ovate/ovate/internal/vector"
)

// JoinKind says what a Join makes of the pairs of rows that match.
type JoinKind uint8

// The kinds of join. The first five produce the left columns and then the right ones.
const (
	InnerJoin  JoinKind = iota
	LeftJoin            // and each left row that has no match, with nulls
	RightJoin           // and each right row that has no match, with nulls
	FullJoin            // and both of those
	SingleJoin          // a LeftJoin in which a second match for a row is an error
	SemiJoin            // the left rows that have a match
	AntiJoin            // the left rows that have none
	MarkJoin            // each left row, and a Boolean that says whether it has a match
)

func (k JoinKind) String() string {
	return [...]string{"inner", "left", "right", "full", "single", "semi", "anti", "mark"}[k]
}

// Pairs reports whether the join produces the right columns.
func (k JoinKind) Pairs() bool { return k <= SingleJoin }

// KeepsLeft reports whether a left row that has no match shows in the result.
func (k JoinKind) KeepsLeft() bool { return k != InnerJoin && k != RightJoin && k != SemiJoin }

// KeepsRight reports whether a right row that has no match shows in the result.
func (k JoinKind) KeepsRight() bool { return k == RightJoin || k == FullJoin }

// Swaps reports whether another kind gives the same rows with the sides exchanged.
func (k JoinKind) Swaps() bool { return k <= FullJoin }

// Join matches the rows of two inputs. The right is held in memory, and the left streams past it.
type Join struct {
	Kind        JoinKind
	Left, Right Node
	Condition   expr.Expr // over the left columns and then the right ones; nil matches every pair

	// Expected is the optimiser's guess at the sides. Where it is set, the engine may rearrange
	// the join once it has seen a side. It has no bearing on the rows.
	Expected *Sizes
}

// Sizes is the rows of the two sides of a join, or 0 where they make no difference.
type Sizes struct{ Left, Right int64 }

// Types implements Node.
func (j *Join) Types() []schema.Type { return appendTypes(nil, j) }

// appendTypes walks a chain of joins once, where asking each for its types would copy them at every link.
func appendTypes(types []schema.Type, node Node) []schema.Type {
	j, ok := node.(*Join)
	if !ok {
		return append(types, node.Types()...)
	}
	switch types = appendTypes(types, j.Left); {
	case j.Kind.Pairs():
		return appendTypes(types, j.Right)
	case j.Kind == MarkJoin:
		return append(types, schema.Boolean)
	}
	return types
}

// Over returns the same join of other inputs.
func (j *Join) Over(left, right Node) *Join {
	return &Join{j.Kind, left, right, j.Condition, j.Expected}
}

// Swapped returns the join with its sides exchanged, and a projection of it that gives j's rows.
func (j *Join) Swapped() (*Join, *Project) {
	left, right := Width(j.Left), Width(j.Right)
	move := func(e expr.Expr) expr.Expr {
		return moveColumns(e, func(column int) int { return (column + right) % (left + right) })
	}
	swapped := &Join{Kind: j.Kind, Left: j.Right, Right: j.Left, Condition: move(j.Condition)}
	switch j.Kind {
	case LeftJoin:
		swapped.Kind = RightJoin
	case RightJoin:
		swapped.Kind = LeftJoin
	default:
	}
	if j.Expected != nil {
		swapped.Expected = &Sizes{j.Expected.Right, j.Expected.Left}
	}
	return swapped, &Project{swapped, mapAll(Readers(j), move)}
}

// A join with no key multiplies each batch by its right rows. Past this many, a worker would
// keep its turn for too long, and buffer too much, so the broker streams the join.
const maxBroadcastProduct = 256

// broadcasts reports whether any share of the left rows can be joined on its own.
func (j *Join) broadcasts() bool {
	right, isKnown := j.Right.(*Values)
	if !isKnown || j.Kind.KeepsRight() {
		return false
	}
	return j.Kind > LeftJoin || right.Rows.Rows <= maxBroadcastProduct || len(j.Parts().Keys) > 0
}

// JoinKey is a pair of values, each over its own side's columns, that are equal in every match.
// They are held alike, and are not MultiStrings.
type JoinKey struct {
	Left, Right expr.Expr
	NullsMatch  bool
}

// JoinParts is a join's condition taken apart. A pair matches if it passes all three.
type JoinParts struct {
	Keys  []JoinKey
	Guard expr.Expr // reads only the left row; may be nil
	Rest  expr.Expr // may be nil
}

// Parts takes the condition apart.
func (j *Join) Parts() JoinParts {
	var parts JoinParts
	var guards, rest []expr.Expr
	width := Width(j.Left)
	for _, conjunct := range expr.Conjuncts(j.Condition) {
		if sidesOf(conjunct, width)&rightSide == 0 {
			guards = append(guards, conjunct)
			continue
		}
		key, exact := equatedBy(conjunct)
		if key.Left != nil && sidesOf(key.Left, width) == rightSide {
			key.Left, key.Right = key.Right, key.Left
		}
		isKey := key.Left != nil && sidesOf(key.Left, width) == leftSide && sidesOf(key.Right, width) == rightSide
		if isKey {
			key.Right = shift(key.Right, -width)
			parts.Keys = append(parts.Keys, key)
		}
		if !isKey || !exact {
			rest = append(rest, conjunct)
		}
	}
	parts.Guard, parts.Rest = expr.AllOf(guards...), expr.AllOf(rest...)
	for i, key := range parts.Keys {
		if _, isColumn := key.Left.(*expr.Column); !isColumn && parts.Guard != nil { // the guard may keep it from failing
			parts.Keys[i].Left = onlyIf(parts.Guard, key.Left)
		}
	}
	return parts
}

// equatedBy returns two values that are equal wherever a condition is true, if it has them.
// If exact, the condition is also true wherever they are equal.
func equatedBy(condition expr.Expr) (key JoinKey, exact bool) {
	if or := callOf(condition, expr.Or); or != nil && len(or.Args) == 2 {
		if isTrue := callOf(or.Args[0], expr.IsTrue); isTrue != nil {
			if key, exact = equatedBy(isTrue.Args[0]); exact && expr.Same(condition, notDistinct(key.Left, key.Right)) {
				key.NullsMatch = true
				return key, true
			}
		}
		return JoinKey{}, false
	}
	equal := callOf(condition, expr.Equal)
	if equal == nil || slices.ContainsFunc(equal.Args, expr.IsMultiValued) {
		return JoinKey{}, false
	}
	order := callOf(equal.Args[0], "order_of_numbers")
	if zero, ok := equal.Args[1].(*expr.Const); order == nil || !ok || zero.Value.Long != 0 {
		return JoinKey{Left: equal.Args[0], Right: equal.Args[1]}, true
	}
	// Numbers of different types that are equal are equal as doubles too.
	return JoinKey{Left: must(expr.NewCast(order.Args[0], schema.Double)), Right: must(expr.NewCast(order.Args[1], schema.Double))}, false
}

// sides is a set of the sides of a join.
type sides uint8

const (
	leftSide sides = 1 << iota
	rightSide
)

// sidesOf returns the sides that an expression reads, of a join whose left has width columns.
func sidesOf(e expr.Expr, width int) (read sides) {
	for _, column := range expr.Columns(e) {
		if column < width {
			read |= leftSide
		} else {
			read |= rightSide
		}
	}
	return read
}

// With computes Value once, for each Ref of that ID in Body to read. It produces Body's rows.
type With struct {
	ID          int
	Value, Body Node
}

// Ref reads some columns of a With's Value.
type Ref struct {
	ID      int
	Columns []int
	Of      []schema.Type
}

// Share returns a With of a node, whose Body is still to be set, and a Ref of all its columns.
// It takes the ID after last.
func Share(node Node, last *int) (*With, *Ref) {
	*last++
	types := node.Types()
	return &With{ID: *last, Value: node}, &Ref{*last, sequence(0, len(types)), types}
}

// Types implements Node.
func (w *With) Types() []schema.Type { return w.Body.Types() }

// Types implements Node.
func (r *Ref) Types() []schema.Type { return slices.Clone(r.Of) }

// NoRows returns a node that has columns of the types, and no rows.
func NoRows(types []schema.Type) *Values {
	return &Values{&vector.Batch{Columns: mapAll(types, func(t schema.Type) *vector.Vector { return vector.Of(t) })}}
}
