package sql

import (
	"slices"
	"strings"

	"github.com/ovate/ovate/internal/fault"
	"github.com/ovate/ovate/internal/query/plan"
	"github.com/ovate/ovate/internal/query/sql/syntax"
	"github.com/ovate/ovate/internal/schema"
	"github.com/ovate/ovate/internal/timeline"
)

const createVerb = "CREATE TABLE"

// Alter changes a table's definition and, in the same commit, the segments that must follow it.
type Alter struct {
	Redefine func(*timeline.Definition) error
	// Reshape, if it is set, says how the segments of a schema are rewritten, or nil if they are not.
	Reshape func(*timeline.Schema) *Reshaping
	// OldName and NewName are those of a column that is renamed.
	OldName, NewName string
}

// Reshaping is the rows of EditedTable, and how they are now stored.
type Reshaping struct {
	Rows   *Rows
	Schema timeline.Schema
}

// Drop is DROP TABLE.
type Drop struct{}

func (*Alter) shown() plan.Node { return nil }
func (Drop) shown() plan.Node   { return nil }

func (b *binder) dropTable(job *Job, t *target, node *syntax.DropTable) error {
	if job.Verb = "DROP TABLE"; t.columns == nil && node.IfExists {
		return nil
	}
	job.Action = Drop{}
	return b.mustExist(t)
}

func (b *binder) createTable(job *Job, t *target, node *syntax.CreateTable) (err error) {
	switch job.Verb = createVerb; {
	case t.columns != nil && node.IfNotExists:
		return nil
	case t.columns != nil:
		return errorAt(t.node, fault.Invalid, "the table %q already exists", t.name)
	}
	var columns []schema.Column
	var granularity schema.Granularity
	var clusteredBy []string
	redefine := func(definition *timeline.Definition) error {
		definition.Columns, definition.Granularity, definition.ClusteredBy = nil, &granularity, clusteredBy
		definition.Widened = nil
		for _, column := range columns {
			definition.Columns = append(definition.Columns, timeline.Column{Column: column, Declared: true})
		}
		return nil
	}
	if node.Query != nil {
		if _, isValues := node.Query.Body.(*syntax.Values); isValues {
			return errorAt(node.Query, fault.Invalid, "the columns of VALUES have no names; use SELECT * FROM (VALUES ...) AS t (a, b)")
		}
		load, err := b.load(t, &syntax.Insert{Query: node.Query, Layout: node.Layout})
		if err != nil {
			return err
		}
		for _, o := range load.outputs {
			if o.timesAt > 0 || o.Type == schema.JSONArray {
				o.Column = o.stored()
			}
			columns = append(columns, schema.Column{Name: o.Name, Type: fitting(schema.String, o.Type)})
		}
		granularity, clusteredBy, load.Redefine, job.Action = load.Granularity, load.clusteredBy, redefine, load
		return nil
	}
	if columns, err = definedColumns(node.Columns); err != nil {
		return err
	}
	if err := checkStoredNames(namesOf(fieldsOf(columns))); err != nil {
		return err
	}
	timeAt, guessed := indexOfColumn(columns, schema.TimeColumn), false
	switch granularity, guessed, err = b.granularityOf(t, node.PartitionedBy); {
	case err != nil:
		return err
	case timeAt < 0 && guessed:
		granularity = allTime
	case timeAt >= 0 && columns[timeAt] != timeColumn:
		return errorAt(node.Columns[timeAt], fault.Invalid, "%s must be a TIMESTAMP", schema.TimeColumn)
	}
	job.Action = &Alter{Redefine: redefine}
	clusteredBy, err = clusteredColumns(node.ClusteredBy, fieldsOf(columns))
	return err
}

func definedColumns(definitions []syntax.ColumnDefinition) (columns []schema.Column, err error) {
	columns = make([]schema.Column, len(definitions))
	for i, definition := range definitions {
		if columns[i], err = definedColumn(definition); err != nil {
			return nil, err
		}
	}
	return columns, nil
}

func definedColumn(definition syntax.ColumnDefinition) (schema.Column, error) {
	column := schema.Column{Name: definition.Name}
	switch {
	case definition.Native:
		var err error
		column.Type, err = nativeType(definition.Type)
		return column, fault.Locate(err, definition.Position())
	case definition.Type == "JSON":
		column.Type = schema.JSON
	case definition.Type == "TEXT":
		column.Type = schema.String
	default:
		t, err := findType(definition.Type)
		column.Type = t.held
		return column, fault.Locate(err, definition.Position())
	}
	return column, nil
}

func nativeType(name string) (schema.Type, error) {
	if t, ok := schema.ParseNativeType(name); ok {
		return timeline.StoredType(t), nil
	}
	if inner, ok := strings.CutPrefix(name, "COMPLEX<"); ok {
		if t, ok := schema.ParseSketchName(strings.TrimSuffix(inner, ">")); ok {
			return t, nil
		}
	}
	return schema.Null, fault.New(fault.Invalid,
		"there is no type %.60q; the types are STRING, LONG, FLOAT, DOUBLE, ARRAY<...> of those, COMPLEX<json> and the sketches", name)
}

// alterers bind the actions of ALTER TABLE, by the keys of the parser's alterations. One returns
// nil if there is nothing to do.
var alterers = map[string]func(b *binder, t *target, detail syntax.Node) (*Alter, error){
	"ADD COLUMN":         (*binder).addColumn,
	"DROP COLUMN":        (*binder).changeColumn,
	"RENAME COLUMN":      (*binder).changeColumn,
	"ALTER COLUMN":       (*binder).changeColumn,
	"ADD PROJECTION":     (*binder).addProjection,
	"REPLACE PROJECTION": (*binder).addProjection,
	"DROP PROJECTION":    (*binder).dropProjection,
	"SET PARTITIONED":    (*binder).changeLayout,
	"SET CLUSTERED":      (*binder).changeLayout,
}

func (b *binder) alterTable(job *Job, t *target, node *syntax.AlterTable) error {
	if err := b.mustExist(t); err != nil {
		return err
	}
	alter, err := alterers[node.Action](b, t, node.Detail)
	if job.Verb = "ALTER TABLE"; alter != nil {
		job.Action = alter
	}
	return err
}

func (b *binder) changeLayout(t *target, detail syntax.Node) (_ *Alter, err error) {
	change := detail.(*syntax.LayoutChange)
	granularity, clusteredBy := t.snapshot.Definition.Granularity, t.snapshot.Definition.ClusteredBy
	if change.PartitionedBy != nil {
		granularity = new(schema.Granularity)
		*granularity, err = b.partitionedBy(change.PartitionedBy)
	} else {
		clusteredBy, err = clusteredColumns(change.ClusteredBy, fieldsOf(t.columns))
	}
	return &Alter{Redefine: func(definition *timeline.Definition) error {
		definition.Granularity, definition.ClusteredBy = granularity, clusteredBy
		return nil
	}}, err
}

func (t *target) checkNewName(node syntax.Node, name string) error {
	if indexOfColumn(t.columns, name) >= 0 {
		return errorAt(node, fault.Invalid, "%q already has a column %q", t.name, name)
	}
	return checkStoredNames(append(namesOf(fieldsOf(t.columns)), name))
}

func (b *binder) addColumn(t *target, detail syntax.Node) (*Alter, error) {
	change := detail.(*syntax.ColumnChange)
	column, err := definedColumn(change.ColumnDefinition)
	if err != nil || change.Lenient && indexOfColumn(t.columns, column.Name) >= 0 {
		return nil, err
	}
	return &Alter{Redefine: func(definition *timeline.Definition) error {
		definition.Keep(t.columns)
		definition.Columns = append(definition.Columns, timeline.Column{Column: column, Declared: true})
		definition.Widen(column.Name, schema.Null) // dropped segments may have had the name
		return nil
	}}, t.checkNewName(change, column.Name)
}

// changeColumn drops, renames or converts a column. It rewrites the segments that hold it, so
// that no old value can show again under a later column of the same name.
func (b *binder) changeColumn(t *target, detail syntax.Node) (*Alter, error) {
	change := detail.(*syntax.ColumnChange)
	old, err := t.column(change, change.Name)
	switch {
	case err != nil && change.Lenient:
		return nil, nil
	case err != nil:
		return nil, err
	case old.Name == schema.TimeColumn:
		return nil, errorAt(change, fault.Invalid, "%s cannot be dropped, renamed or given another type", schema.TimeColumn)
	}
	if name := t.projectionReading(old.Name); name != "" {
		return nil, errorAt(change, fault.Invalid, "the projection %q reads %q; drop it first", name, old.Name)
	}
	var next schema.Column // with no name if it is dropped, and no type if that stays
	if change.NewName != "" {
		next.Name, err = change.NewName, t.checkNewName(change, change.NewName)
	} else if change.Type != "" {
		next, err = definedColumn(change.ColumnDefinition)
	}
	redefine := func(definition *timeline.Definition) error {
		definition.Keep(t.columns)
		at := slices.IndexFunc(definition.Columns, func(c timeline.Column) bool { return c.Name == old.Name })
		switch {
		case next.Name == "":
			definition.Columns = slices.Delete(definition.Columns, at, at+1)
		case next.Type == schema.Null:
			definition.Columns[at].Name = next.Name
			definition.Widen(next.Name, definition.Widened[old.Name])
		default:
			definition.Columns[at] = timeline.Column{Column: next, Declared: true}
		}
		definition.Widen(old.Name, schema.Null)
		definition.ClusteredBy = renamedIn(definition.ClusteredBy, old.Name, next.Name)
		definition.LoadedText = renamedIn(definition.LoadedText, old.Name, next.Name)
		return nil
	}
	alter := &Alter{Redefine: redefine, Reshape: func(stored *timeline.Schema) *Reshaping { return b.reshape(stored, old, next) }}
	if change.NewName != "" {
		alter.OldName, alter.NewName = old.Name, next.Name
	}
	return alter, err
}

// renamedIn returns names with one changed or, if its new name is empty, left out.
func renamedIn(names []string, old, next string) (renamed []string) {
	for _, name := range names {
		if name != old {
			renamed = append(renamed, name)
		} else if next != "" {
			renamed = append(renamed, next)
		}
	}
	return renamed
}

func (b *binder) reshape(stored *timeline.Schema, old, next schema.Column) *Reshaping {
	at := indexOfColumn(stored.Columns, old.Name)
	if at < 0 {
		return nil
	}
	read, r := slices.Clone(stored.Columns), &Reshaping{Schema: *stored}
	r.Schema.Columns, r.Schema.Metrics = slices.Clone(read), slices.Clone(stored.Metrics)
	metric := slices.IndexFunc(stored.Metrics, func(m schema.Metric) bool { return m.Name == old.Name })
	switch {
	case next.Name == "":
		read, r.Schema.Columns = slices.Delete(read, at, at+1), slices.Delete(r.Schema.Columns, at, at+1)
		if metric >= 0 {
			r.Schema.Metrics = slices.Delete(r.Schema.Metrics, metric, metric+1)
		}
		r.Rows = b.rowsAs(editedScan(read), r.Schema.Columns)
	case next.Type == schema.Null:
		if r.Schema.Columns[at].Name = next.Name; metric >= 0 {
			r.Schema.Metrics[metric].Name = next.Name
		}
		r.Rows = b.rowsAs(editedScan(read), r.Schema.Columns)
	default:
		if next.Type = fitting(read[at].Type, next.Type); next.Type == read[at].Type {
			return nil
		}
		if timeline.StoredType(old.Type) == read[at].Type {
			read[at].Type = old.Type // a time or a truth converts as that, and not as the long that holds it
		}
		r.Rows = b.rowsAs(editedScan(read), stored.Columns)
		r.Rows.outputs[at].Column = next
		storeAs(&r.Schema, r.Rows.outputs[at].stored())
	}
	r.Schema.SortKey, r.Schema.Unindexed = renamedIn(stored.SortKey, old.Name, next.Name), renamedIn(stored.Unindexed, old.Name, next.Name)
	if p := stored.Partitioning; p != nil && slices.Contains(p.Columns, old.Name) {
		renamed := *p
		renamed.Columns, r.Schema.Partitioning = renamedIn(p.Columns, old.Name, next.Name), &renamed
		if len(renamed.Columns) == 0 || next.Type != schema.Null && !next.Type.IsScalar() {
			r.Schema.Partitioning = nil
		}
	}
	return r
}
