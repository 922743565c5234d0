package plan

import (
	"fmt"
	"slices"

	"github.com/ovate/ovate/internal/query/expr"
	"github.com/ovate/ovate/internal/schema"
	"github.com/ovate/ovate/internal/vector"
)

// dependence rids a subquery of its references to one outer query. It rewrites the subquery to
// run once for all the values that the outer columns take, which are its domain, with each row
// carrying the values that it belongs to.
type dependence struct {
	level   int
	known   map[Node]bool // what reaches has answered
	widened map[int]bool  // the Withs whose values depend on the outer row

	columns []int // of the outer query, ascending
	types   []schema.Type
	domain  func() Node
}

func (d *dependence) isOuter(column int) bool { return levelOf(column) == d.level }

func (d *dependence) readsOuter(e expr.Expr) bool {
	return e != nil && slices.ContainsFunc(expr.Columns(e), d.isOuter)
}

// reaches reports whether a node's rows depend on the outer row.
func (d *dependence) reaches(node Node) bool {
	if reached, ok := d.known[node]; ok {
		return reached
	}
	reached := slices.ContainsFunc(exprsOf(node), d.readsOuter)
	switch n := node.(type) {
	case *With:
		d.widened[n.ID] = d.reaches(n.Value)
	case *Ref:
		reached = d.widened[n.ID]
	}
	for _, input := range Inputs(node) {
		reached = d.reaches(input) || reached
	}
	d.known[node] = reached
	return reached
}

// read replaces each outer column by what value gives for it.
func (d *dependence) read(e expr.Expr, value func(outer *expr.Column) expr.Expr) expr.Expr {
	return expr.Substitute(e, func(column *expr.Column) expr.Expr {
		if !d.isOuter(column.Index) {
			return column
		}
		return value(&expr.Column{Index: column.Index % levelStride, Of: column.Of})
	})
}

// readingAt returns a rewrite of expressions for an input whose domain columns start at first.
func (d *dependence) readingAt(first int) func(expr.Expr) expr.Expr {
	return func(e expr.Expr) expr.Expr {
		return d.read(e, func(outer *expr.Column) expr.Expr {
			at := slices.Index(d.columns, outer.Index)
			return must(expr.NewCast(&expr.Column{Index: first + at, Of: d.types[at]}, outer.Of))
		})
	}
}

// peel takes off the filters and projections at the top of a subquery, which a join can apply
// itself. Mostly they are all that reads the outer row.
func (d *dependence) peel(node Node) (core Node, condition expr.Expr, values []expr.Expr) {
	if !d.reaches(node) {
		return node, nil, Readers(node)
	}
	inline := func(e expr.Expr) expr.Expr {
		return expr.Substitute(e, func(column *expr.Column) expr.Expr {
			if levelOf(column.Index) > 0 {
				return column
			}
			return values[column.Index]
		})
	}
	switch n := node.(type) {
	case *Sort:
		return d.peel(n.Input)
	case *Project:
		core, condition, values = d.peel(n.Input)
		return core, condition, mapAll(n.Exprs, inline)
	case *Filter:
		core, condition, values = d.peel(n.Input)
		conjuncts := expr.Conjuncts(inline(n.Condition))
		if !d.reaches(core) {
			core = filtered(core, slices.DeleteFunc(slices.Clone(conjuncts), d.readsOuter)...)
			conjuncts = slices.DeleteFunc(conjuncts, func(e expr.Expr) bool { return !d.readsOuter(e) })
		}
		return core, expr.AllOf(condition, expr.AllOf(conjuncts...)), values
	}
	return node, nil, Readers(node)
}

// findColumns makes the domain the outer columns that a node reads, and returns readers of them.
func (d *dependence) findColumns(root Node) []expr.Expr {
	found := map[int]*expr.Column{}
	walk(root, func(node Node) {
		for _, e := range exprsOf(node) {
			expr.Substitute(e, func(column *expr.Column) expr.Expr {
				if outer := column.Index % levelStride; d.isOuter(column.Index) && found[outer] == nil {
					found[outer], d.columns = &expr.Column{Index: outer, Of: column.Of}, append(d.columns, outer)
				}
				return column
			})
		}
	})
	slices.Sort(d.columns)
	readers := mapAll(d.columns, func(outer int) expr.Expr {
		if expr.IsMultiValued(found[outer]) { // which neither groups nor compares as a whole
			return expr.AsArray(found[outer])
		}
		return found[outer]
	})
	d.types = mapAll(readers, expr.Expr.Type)
	return readers
}

// push returns a node that produces another's columns, and then the domain's.
func (d *dependence) push(node Node) Node {
	if !d.reaches(node) {
		return &Join{Kind: InnerJoin, Left: node, Right: d.domain()}
	}
	switch n := node.(type) {
	case *Union:
		return &Union{mapAll(n.Inputs, d.push)}
	case *Join:
		return d.pushJoin(n)
	case *With:
		if !d.widened[n.ID] {
			return &With{n.ID, n.Value, d.push(n.Body)}
		}
		return &With{n.ID, d.push(n.Value), d.push(n.Body)}
	case *Ref:
		return &Ref{n.ID, sequence(0, len(n.Of)+len(d.types)), slices.Concat(n.Of, d.types)}
	}
	width := len(Inputs(node)[0].Types())
	rewrite, carried := d.readingAt(width), sequence(width, len(d.types))
	switch n := node.(type) {
	case *Filter:
		if equated := d.equate(n); equated != nil {
			return equated
		}
		return &Filter{d.push(n.Input), rewrite(n.Condition)}
	case *Project:
		return &Project{d.push(n.Input), append(mapAll(n.Exprs, rewrite), readersAt(width, d.types)...)}
	case *Aggregate:
		if len(n.Keys) == 0 {
			return d.carriedLast(totalsFor(d.domain(), readersAt(0, d.types), d.group(n)), 0)
		}
		return d.carriedLast(d.group(n), len(n.Keys))
	case *Sort:
		return &Sort{d.push(n.Input), n.Keys}
	case *Limit:
		together := mapAll(carried, func(column int) vector.SortKey { return vector.SortKey{Column: column} })
		return &Limit{&Sort{d.push(n.Input), together}, n.Offset, n.Count, slices.Concat(carried, n.By)}
	case *Window:
		window := n.over(d.push(n.Input), rewrite)
		window.Partition = slices.Concat(carried, n.Partition)
		return d.carriedLast(window, width)
	case *Unnest:
		return d.carriedLast(&Unnest{d.push(n.Input), rewrite(n.List), n.KeepEmpty}, width)
	case *Expand:
		return d.carriedLast(&Expand{d.push(n.Input), mapAll(n.Keys, rewrite), n.Sets}, width)
	}
	panic(fmt.Sprintf("plan: cannot decorrelate %T", node))
}

// group returns an aggregate that has the domain's columns as its last keys.
func (d *dependence) group(node *Aggregate) *Aggregate {
	width := Width(node.Input)
	grouped := node.over(d.push(node.Input), d.readingAt(width))
	grouped.Keys = append(grouped.Keys, readersAt(width, d.types)...)
	return grouped
}

// carriedLast moves the domain's columns, which start at first, to the end.
func (d *dependence) carriedLast(node Node, first int) Node {
	columns, end := Readers(node), first+len(d.types)
	return &Project{node, slices.Concat(columns[:first], columns[end:], columns[first:end])}
}

// equate does without the domain if a filter sets each of its columns equal to a value of the
// row, and otherwise returns nil. Rows for values that the outer query lacks never find a match.
func (d *dependence) equate(node *Filter) Node {
	if d.reaches(node.Input) {
		return nil
	}
	width, values := Width(node.Input), make([]expr.Expr, len(d.columns))
	conjuncts := expr.Conjuncts(node.Condition)
	for i, conjunct := range conjuncts {
		key, exact := equatedBy(conjunct)
		if exact && d.readsOuter(key.Right) {
			key.Left, key.Right = key.Right, key.Left
		}
		outer, isColumn := key.Left.(*expr.Column)
		if !exact || !isColumn || !d.isOuter(outer.Index) || d.readsOuter(key.Right) || outer.Of != key.Right.Type() {
			continue
		}
		if at := slices.Index(d.columns, outer.Index%levelStride); values[at] == nil {
			if values[at], conjuncts[i] = key.Right, nil; !key.NullsMatch {
				conjuncts[i] = notNull(&expr.Column{Index: width + at, Of: outer.Of})
			}
		}
	}
	if slices.Contains(values, nil) {
		return nil
	}
	return filtered(Extended(node.Input, values...), mapAll(conjuncts, d.readingAt(width))...)
}

// pushJoin gives the domain to one side where that is enough, and otherwise joins on it too.
func (d *dependence) pushJoin(j *Join) Node {
	left, right, width := j.Left, j.Right, Width(j.Left)
	toRight := j.Kind.KeepsRight() || d.reaches(right)
	toLeft := j.Kind != InnerJoin && j.Kind != RightJoin || d.reaches(left) || !toRight
	if toLeft {
		left = d.push(left)
	}
	if toRight {
		right = d.push(right)
	}
	added := Width(left) - width
	onLeft, onRight := width, width+added+Width(j.Right) // where the domain's columns start
	carriedAt := onLeft
	if !toLeft {
		carriedAt = onRight
	}
	condition := d.readingAt(carriedAt)(moveColumns(j.Condition, func(column int) int {
		if column < width {
			return column
		}
		return column + added
	}))
	ofLeft, ofRight := readersAt(onLeft, d.types), readersAt(onRight, d.types)
	if toLeft && toRight {
		condition = expr.AllOf(allNotDistinct(ofLeft, ofRight), condition)
	}
	carried := readersAt(carriedAt, d.types)
	for i := range carried {
		if toLeft && j.Kind.KeepsRight() {
			carried[i] = apply("coalesce", ofLeft[i], ofRight[i])
		}
	}
	types := j.Types()
	joined := &Join{Kind: j.Kind, Left: left, Right: right, Condition: condition}
	return &Project{joined, slices.Concat(readersAt(0, types[:width]), readersAt(width+added, types[width:]), carried)}
}
