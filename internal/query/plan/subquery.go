package plan

import (
	"slices"

	"github.com/ovate/ovate/internal/query/expr"
	"github.com/ovate/ovate/internal/schema"
)

// While a subquery is being planned, it reads a column of the query at level n around it as the
// column n*levelStride further on. No such column is left once the subquery has become a join.
const levelStride = 1 << 24

func levelOf(column int) int { return column / levelStride }

// Outer returns an expression over the rows of a query as its subquery of a level, from 1, reads it.
func Outer(level int, e expr.Expr) expr.Expr { return shift(e, level*levelStride) }

// Subquery turns a query that is run for each row of another into joins. Each of its methods
// returns a node that has Rows' columns and more, and expressions over that node.
type Subquery struct {
	Rows  Node // of the outer query
	Root  Node
	Level int  // by which Root reads the columns of Rows
	IDs   *int // the last ID that a With of the plan has taken
}

// Scalar returns the value of a subquery that has one column: null if it has no row, and an
// error, when the plan runs, if it has several.
func (q Subquery) Scalar() (Node, expr.Expr) {
	node, values := q.pair(q.beside(), SingleJoin)
	return node, values[0]
}

// Lateral pairs each outer row with the subquery's rows, by an InnerJoin or a LeftJoin.
func (q Subquery) Lateral(kind JoinKind) Node {
	node, values := q.pair(q.beside(), kind)
	return &Project{node, append(Readers(q.Rows), values...)}
}

func (q Subquery) pair(p pairing, kind JoinKind) (Node, []expr.Expr) {
	switch {
	case p.right == nil && kind == InnerJoin:
		return p.within(filtered(p.left, p.condition)), p.values
	case p.right == nil:
		return p.within(p.left), mapAll(p.values, func(value expr.Expr) expr.Expr { return onlyIf(p.condition, value) })
	}
	joined := &Join{Kind: kind, Left: p.left, Right: Extended(p.right, truth(true)), Condition: p.condition}
	columns, width := Readers(joined), Width(p.left)
	return p.within(joined), mapAll(p.values, func(value expr.Expr) expr.Expr {
		if column, ok := value.(*expr.Column); kind == InnerJoin || ok && width <= column.Index && column.Index < len(columns) {
			return value
		}
		return onlyIf(columns[len(columns)-1], value)
	})
}

// Exists returns whether the subquery has a row.
func (q Subquery) Exists() (Node, expr.Expr) {
	q.Root = withoutColumns(q.Root)
	p := q.beside()
	if p.right == nil {
		return p.within(p.left), p.holds()
	}
	p.dropRepeats()
	node, found := p.mark(p.left, p.right, p.condition)
	return p.within(node), found
}

// withoutColumns returns a node that has a row exactly if another has.
func withoutColumns(node Node) Node {
	switch n := node.(type) {
	case *Project:
		return withoutColumns(n.Input)
	case *Limit:
		if n.Offset == 0 && n.Count != 0 {
			return withoutColumns(n.Input)
		}
	}
	return &Project{Input: node}
}

// Any returns the OR, in three-valued logic, of a comparison of some operands with each of the
// subquery's rows. With truthOnly, it may be false where it should be null.
func (q Subquery) Any(operands []expr.Expr, compare func(values []expr.Expr) (expr.Expr, error), truthOnly bool) (Node, expr.Expr, error) {
	p := q.beside()
	if p.right != nil {
		p.dropRepeats()
	}
	test, err := compare(p.values)
	switch {
	case err != nil:
		return nil, nil, err
	case p.right == nil:
		return p.within(p.left), expr.AllOf(p.holds(), test), nil
	case truthOnly:
		node, found := p.mark(p.left, p.right, expr.AllOf(p.condition, test))
		return p.within(node), found, nil
	}

	// A comparison is null only if an operand or a value is. Asking about each of those apart
	// leaves the first join its keys, and lets the others stop at their first candidate.
	var nullOperands, nullValues []expr.Expr
	for i, value := range p.values {
		nullOperands = append(nullOperands, incomparable(operands[i], value.Type()))
		nullValues = append(nullValues, incomparable(value, operands[i].Type()))
	}
	right, unknown := p.share(p.right), apply(expr.IsNull, test)
	node, found := p.mark(p.left, right, expr.AllOf(p.condition, test))
	node, byValue := p.mark(node, right, expr.AllOf(p.condition, apply(expr.Or, nullValues...), unknown))
	node, byOperand := p.mark(node, right, expr.AllOf(p.condition, apply(expr.Or, nullOperands...), unknown))
	return p.within(node), apply(expr.Or, found, expr.AllOf(apply(expr.Or, byValue, byOperand), null(schema.Boolean))), nil
}

// incomparable returns whether a value makes null its comparison with any value of a type.
func incomparable(value expr.Expr, with schema.Type) expr.Expr {
	switch {
	case value.Type() != schema.String || with.IsText() || with == schema.Null || !with.IsScalar():
	case with == schema.Timestamp || with == schema.Date:
		value = must(expr.NewCast(value, schema.Timestamp))
	case with == schema.Boolean:
		value = must(expr.NewCast(value, with))
	default:
		value = must(expr.NewCast(value, schema.Double))
	}
	return apply(expr.IsNull, value)
}

// pairing is a subquery as a side of a join. Its rows for an outer row are the values of the
// pairs that pass the condition. If right is nil, left already holds the only pair.
type pairing struct {
	left, right Node
	condition   expr.Expr // nil is true
	values      []expr.Expr

	ids    *int
	shared []*With // that the sides read; their bodies are not set
}

func (q Subquery) beside() pairing {
	p := pairing{left: q.Rows, ids: q.IDs}
	d := &dependence{level: q.Level, known: map[Node]bool{}, widened: map[int]bool{}}
	core, condition, values := d.peel(q.Root)
	width := Width(q.Rows)
	place := func(e expr.Expr) expr.Expr {
		return d.read(shift(e, width), func(outer *expr.Column) expr.Expr { return outer })
	}
	p.right, p.condition, p.values = core, place(condition), mapAll(values, place)
	if !d.reaches(core) {
		return p
	}

	outer := d.findColumns(core)
	d.domain = func() Node {
		if p.shared == nil {
			p.left = p.share(p.left)
		}
		return &Aggregate{Input: p.left, Keys: outer}
	}
	if total, ok := core.(*Aggregate); ok && len(total.Keys) == 0 {
		grouped := d.group(total)
		p.left, p.right = totalsFor(p.left, outer, grouped), nil
		return p
	}
	p.right = d.push(core)
	p.condition = expr.AllOf(p.condition, allNotDistinct(outer, readersAt(width+Width(core), d.types)))
	return p
}

func (p *pairing) share(node Node) Node {
	with, ref := Share(node, p.ids)
	p.shared = append(p.shared, with)
	return ref
}

// within returns a node that reads the sides, under the Withs that those need.
func (p *pairing) within(node Node) Node {
	for _, with := range slices.Backward(p.shared) {
		node = &With{with.ID, with.Value, node}
	}
	return node
}

// holds returns whether the only pair passes the condition.
func (p *pairing) holds() expr.Expr {
	return apply(expr.IsTrue, expr.AllOf(p.condition, truth(true)))
}

// mark returns a node that extends the left side with whether a row has a match, and that column.
func (p *pairing) mark(left, right Node, condition expr.Expr) (Node, expr.Expr) {
	width, extended := Width(p.left), Width(left)
	condition = moveColumns(condition, func(column int) int {
		if column < width {
			return column
		}
		return column - width + extended
	})
	return &Join{Kind: MarkJoin, Left: left, Right: right, Condition: condition}, &expr.Column{Index: extended, Of: schema.Boolean}
}

// dropRepeats keeps one of the right rows that agree in all that is read of them. Data nodes do
// most of that work, and so send little.
func (p *pairing) dropRepeats() {
	width, columns := Width(p.left), Readers(p.right)
	read := make([]bool, len(columns))
	for _, e := range append(expr.Conjuncts(p.condition), p.values...) {
		for _, column := range expr.Columns(e) {
			if column >= width && levelOf(column) == 0 {
				read[column-width] = true
			}
		}
	}
	switch keys := keep(columns, read); {
	case len(keys) == 0:
		p.right = &Limit{Input: p.right, Count: 1}
	case !slices.ContainsFunc(keys, expr.IsMultiValued):
		to := append(sequence(0, width), mapAll(positions(read), func(column int) int { return width + column })...)
		move := func(e expr.Expr) expr.Expr { return moveColumns(e, func(column int) int { return to[column] }) }
		p.right, p.condition, p.values = &Aggregate{Input: p.right, Keys: keys}, move(p.condition), mapAll(p.values, move)
	}
}

// totalsFor extends each row of left with the aggregates of the group that has its keys, or else
// with what they give for no rows.
func totalsFor(left Node, keys []expr.Expr, grouped *Aggregate) Node {
	width := Width(left)
	joined := &Join{Kind: LeftJoin, Left: left, Right: Extended(grouped, truth(true))}
	columns := Readers(joined)
	joined.Condition = allNotDistinct(keys, columns[width:])
	totals := &Project{joined, slices.Clone(columns[:width])}
	for i, call := range grouped.Calls {
		totals.Exprs = append(totals.Exprs, orEmpty(call, columns[width+len(keys)+i], columns[len(columns)-1]))
	}
	return totals
}

func allNotDistinct(these, those []expr.Expr) expr.Expr {
	tests := make([]expr.Expr, len(these))
	for i := range these {
		tests[i] = notDistinct(these[i], those[i])
	}
	return expr.AllOf(tests...)
}

func filtered(node Node, conditions ...expr.Expr) Node {
	if condition := expr.AllOf(conditions...); condition != nil {
		return &Filter{node, condition}
	}
	return node
}
