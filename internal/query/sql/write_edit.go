package sql

import (
	"slices"

	"github.com/ovate/ovate/internal/fault"
	"github.com/ovate/ovate/internal/query/aggregate"
	"github.com/ovate/ovate/internal/query/plan"
	"github.com/ovate/ovate/internal/query/sql/syntax"
	"github.com/ovate/ovate/internal/schema"
	"github.com/ovate/ovate/internal/timeline"
	"github.com/ovate/ovate/internal/vector"
)

// EditedTable is the table from which the plans of an Edit or an Alter read the rows to rewrite.
// A task attaches some segments under this name, while subqueries still see the whole table.
const EditedTable = "/edited"

// maxClaimedIntervals keeps a long list of times from becoming as many claims.
const maxClaimedIntervals = 64

// Edit is DELETE or UPDATE.
type Edit struct {
	Times   schema.Intervals // outside which no row matches
	Matches plan.Node        // counts the rows that do
	Total   plan.Node        // counts them all
	// Granularity is set if the statement assigns the time, and is that of the rows' new chunks.
	Granularity *schema.Granularity
	Updates     bool

	binder *binder
	target *target
	node   *syntax.Edit
}

// Rewriting is what an Edit makes of the segments of one schema.
type Rewriting struct {
	Spared *Rows // as they are stored
	// For UPDATE, the matching rows and how they are stored. If Together, that suits the spared ones too.
	Changed  *Rows
	Schema   timeline.Schema
	Together bool
}

func (e *Edit) shown() plan.Node {
	replacements := map[plan.Node]plan.Node{}
	for _, scan := range plan.Scans(e.Matches) {
		if scan.Table == EditedTable {
			named := *scan
			named.Table, replacements[scan] = e.target.name, &named
		}
	}
	return plan.Replace(e.Matches, replacements)
}

func (b *binder) edit(job *Job, t *target, node *syntax.Edit) (err error) {
	if err := b.mustExist(t); err != nil {
		return err
	}
	b.metadata = map[string]*vector.Batch{} // so that every segment meets the same rows of sys
	e := &Edit{binder: b, target: t, node: node, Updates: node.Set != nil}
	if job.Verb, job.Action = "DELETE", e; e.Updates {
		job.Verb = "UPDATE"
	}
	for i, set := range node.Set {
		name := set.Column.Path[0]
		if slices.ContainsFunc(node.Set[:i], func(earlier syntax.Assignment) bool { return earlier.Column.Path[0] == name }) {
			return errorAt(set.Column, fault.Invalid, "SET assigns %q twice", name)
		}
		if _, err := t.column(set.Column, name); err != nil {
			return err
		}
		if name == schema.TimeColumn {
			granularity, _, _ := b.granularityOf(t, nil)
			e.Granularity = &granularity
		}
	}
	matching, err := e.rows(node.Where, t.columns[:1], nil)
	if err != nil {
		return err
	}
	// This finds the mistakes in SET before any row is read.
	if _, err := e.Rewriting(&timeline.Schema{Columns: t.columns[:1]}); err != nil {
		return err
	}
	e.Matches, e.Total = countOf(matching.node), countOf(editedScan(nil))
	if err := fault.Contain(func() error { e.Times = timesRead(plan.Simplify(e.Matches)); return nil }); err != nil {
		return err
	}
	if e.Granularity != nil { // its rows may move to any time, where a later statement must find them
		job.Claim = schema.Unite(schema.Eternity)
		return nil
	}
	// With whole segments claimed, no deleted row stays behind in a file that is still in use.
	met, err := b.session.SegmentIntervals(b.ctx, t.name, e.Times)
	if job.Claim = schema.Unite(append(met, e.Times...)...); len(job.Claim) > maxClaimedIntervals {
		job.Claim = schema.Intervals{{Start: job.Claim[0].Start, End: job.Claim[len(job.Claim)-1].End}}
	}
	return err
}

func editedScan(columns []schema.Column) *plan.Scan {
	return &plan.Scan{Table: EditedTable, Columns: columns, Intervals: schema.Intervals{schema.Eternity}}
}

func countOf(rows plan.Node) plan.Node {
	return &plan.Aggregate{Input: rows, Calls: []aggregate.Call{{Name: aggregate.Count, Result: schema.Long}}}
}

func timesRead(root plan.Node) schema.Intervals {
	var times []schema.Interval
	for _, scan := range plan.Scans(root) {
		if scan.Table == EditedTable {
			times = append(times, scan.Intervals...)
		}
	}
	return schema.Unite(times...)
}

// rows selects, where a condition holds, some columns in their stored types and then some values.
// The condition and the values see the table's types.
func (e *Edit) rows(condition syntax.Expr, stored []schema.Column, values []syntax.Expr) (relation, error) {
	b, err := e.binder.request.newBinder(e.binder.ctx, e.binder.session) // so that its limits count afresh
	if err != nil {
		return relation{}, err
	}
	b.externals, b.metadata = e.binder.externals, e.binder.metadata
	columns, fields := slices.Clone(e.target.columns), fieldsOf(e.target.columns)
	places := make([]int, len(stored))
	for i, column := range stored {
		if places[i] = slices.Index(e.target.columns, column); places[i] < 0 {
			places[i], columns = len(columns), append(columns, column)
			fields = append(fields, field{Column: schema.Column{Type: column.Type}}) // which no name finds
		}
	}
	path := []string{catalogName, druidSchema, e.target.name}
	if alias := e.target.node.Alias.Name; alias != "" {
		path = []string{alias}
	}
	s := &selection{binder: b, scope: newScope(relation{node: editedScan(columns), fields: fields}, path, nil)}
	for _, place := range places {
		s.items = append(s.items, item{term: s.columnTerm(e.node, place)})
	}
	for _, value := range values {
		t, err := s.resolve(value, columnsOnly)
		if err != nil {
			return relation{}, err
		}
		if t.aggregated || s.windowed {
			return relation{}, errorAt(value, fault.Invalid, "SET takes an aggregate or a window function only inside a subquery")
		}
		s.items = append(s.items, item{term: t})
	}
	return s.lower(&syntax.Select{Where: condition}, nil, allRows)
}

// Rewriting binds the statement for the segments of a schema.
func (e *Edit) Rewriting(stored *timeline.Schema) (*Rewriting, error) {
	spared, err := e.rows(e.node.Spared, stored.Columns, nil)
	if err != nil {
		return nil, err
	}
	r := &Rewriting{Spared: e.binder.rowsAs(spared.node, stored.Columns), Schema: *stored, Together: e.Granularity == nil}
	if !e.Updates {
		return r, nil
	}
	kept, values := slices.Clone(stored.Columns), []syntax.Expr{}
	for _, set := range e.node.Set {
		kept = slices.DeleteFunc(kept, func(column schema.Column) bool { return column.Name == set.Column.Path[0] })
		values = append(values, set.Value)
	}
	changed, err := e.rows(e.node.Where, kept, values)
	if err != nil {
		return nil, err
	}
	r.Changed = e.binder.rowsAs(changed.node, kept)
	r.Schema.Columns, r.Schema.Metrics = slices.Clone(stored.Columns), slices.Clone(stored.Metrics)
	for i, set := range e.node.Set {
		column, _ := e.target.column(set.Column, set.Column.Path[0])
		given := changed.fields[len(kept)+i].Type
		if declared, ok := e.target.snapshot.Definition.Declared(column.Name); ok && given != column.Type {
			column.Type = declared
		}
		if column.Type.IsTimed() && given != column.Type && given != schema.Null {
			return nil, errorAt(set.Column, fault.Unsupported, "assigning a plain value to the first or last metric %q is not supported", column.Name)
		}
		column.Type = fitting(given, column.Type)
		o := output{Column: column}
		r.Changed.outputs = append(r.Changed.outputs, o)
		r.Together = storeAs(&r.Schema, o.stored()) && r.Together
	}
	return r, nil
}

func (b *binder) rowsAs(node plan.Node, columns []schema.Column) *Rows {
	rows := &Rows{Plan: node, zone: b.env.Zone}
	for _, column := range columns {
		rows.outputs = append(rows.outputs, output{Column: column})
	}
	return rows
}

// storeAs gives a schema a column, and reports whether the values that it held there still fit.
func storeAs(stored *timeline.Schema, column schema.Column) (fit bool) {
	at := indexOfColumn(stored.Columns, column.Name)
	switch {
	case at < 0:
		stored.Columns, fit = append(stored.Columns, column), true
	case stored.Columns[at].Type.IsText() && column.Type.IsText():
		stored.Columns[at].Type = schema.Widest(stored.Columns[at].Type, column.Type)
		return true
	case stored.Columns[at] == column:
		return true
	default:
		stored.Columns[at] = column
	}
	// The column is neither a key nor a metric that the rows' writer chose, so merging equal rows could change its sums.
	stored.Rollup = false
	stored.Metrics = slices.DeleteFunc(stored.Metrics, func(m schema.Metric) bool { return m.Name == column.Name })
	if column.Type.IsSketch() {
		stored.Metrics = append(stored.Metrics, schema.Metric{Name: column.Name, Aggregator: sketchAggregators[column.Type], Field: column.Name})
	}
	return fit
}
