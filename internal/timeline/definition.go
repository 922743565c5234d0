package timeline

import (
	"cmp"
	"maps"
	"slices"

	"github.com/ovate/ovate/internal/schema"
)

// Definition is what holds for a datasource as a whole. Snapshots share its slices and maps.
type Definition struct {
	// Order is that of the columns when the rewrite numbered OrderedIn was committed. Without it,
	// merging the segments that introduced them would move them.
	Order     []string `json:"order,omitempty"`
	OrderedIn Sequence `json:"orderedIn,omitempty"`

	Projections []Projection `json:"projections,omitempty"`

	// Columns are those that the table has whatever its segments hold. With any, it exists.
	Columns []Column `json:"columns,omitempty"`
	// Widened gives the types that columns showed before a rewrite removed the values that needed them.
	// If they narrowed, answers about the other rows would change: 10 / 4 is 2 of longs.
	Widened map[string]schema.Type `json:"widened,omitempty"`
	// LoadedText names the columns in which a task has stored text. Segments do not tell those from
	// text that pushes discovered, where a truth is 1 or 0 and a list makes an array.
	LoadedText []string `json:"loadedText,omitempty"`
	// Granularity and ClusteredBy are for the SQL statements that give none of their own.
	Granularity *schema.Granularity `json:"granularity,omitempty"`
	ClusteredBy []string            `json:"clusteredBy,omitempty"`
}

// Column is a column of a Definition.
type Column struct {
	schema.Column
	// Declared says that the user chose the type. Otherwise it applies only while no segment has the column.
	Declared bool `json:"declared,omitempty"`
}

// Declared returns the type that the user chose for a column.
func (d *Definition) Declared(name string) (schema.Type, bool) {
	i := slices.IndexFunc(d.Columns, func(c Column) bool { return c.Declared && c.Name == name })
	if i < 0 {
		return schema.Null, false
	}
	return d.Columns[i].Type, true
}

// Keep lists those of the columns that are not yet listed.
func (d *Definition) Keep(columns []schema.Column) {
	listed := make(map[string]bool, len(d.Columns))
	for _, column := range d.Columns {
		listed[column.Name] = true
	}
	d.Columns = slices.Clone(d.Columns)
	for _, column := range columns {
		if !listed[column.Name] {
			d.Columns = append(d.Columns, Column{Column: column})
		}
	}
}

// Widen has a column show a type at least, or with Null, whatever it holds.
func (d *Definition) Widen(name string, least schema.Type) {
	widened := map[string]schema.Type{}
	maps.Copy(widened, d.Widened)
	if widened[name] = least; least == schema.Null {
		delete(widened, name)
	}
	d.Widened = widened
}

// Show returns the columns of a table whose rows hold the stored ones. The time is first, and then
// come the listed columns. A declared type widens, as any other does, sooner than hide a value.
func (d *Definition) Show(stored []schema.Column) []schema.Column {
	shown := d.withListed(stored)
	if len(d.Widened) > 0 {
		shown = slices.Clone(shown)
		for i, column := range shown {
			shown[i].Type = schema.Widest(column.Type, d.Widened[column.Name])
		}
	}
	return shown
}

func (d *Definition) withListed(stored []schema.Column) []schema.Column {
	if len(d.Columns) == 0 {
		return stored
	}
	unlisted := make(map[string]schema.Type, len(stored))
	for _, column := range stored {
		unlisted[column.Name] = column.Type
	}
	delete(unlisted, schema.TimeColumn)
	shown := []schema.Column{{Name: schema.TimeColumn, Type: schema.Timestamp}}
	for _, listed := range d.Columns {
		switch held, isHeld := unlisted[listed.Name]; {
		case listed.Name == schema.TimeColumn:
			continue
		case !isHeld, listed.Declared && held == StoredType(listed.Type):
		case listed.Declared:
			listed.Type = schema.Widest(listed.Type, held)
		default:
			listed.Type = held
		}
		shown = append(shown, listed.Column)
		delete(unlisted, listed.Name)
	}
	for _, column := range stored {
		if _, found := unlisted[column.Name]; found {
			shown = append(shown, column)
		}
	}
	return shown
}

// StoredType returns the type in which a segment holds values of a type, in any column but the time.
func StoredType(t schema.Type) schema.Type {
	switch {
	case t == schema.Null:
		return schema.String
	case t.IsInteger():
		return schema.Long
	case t == schema.JSONArray:
		return schema.JSON
	}
	return t
}

// WithDefinition returns a snapshot of the same segments.
func (s *Snapshot) WithDefinition(definition Definition) *Snapshot {
	defined := *s
	defined.Definition, defined.derived = definition, &derived{}
	return &defined
}

// Exists reports whether the datasource is a table even if it has no live rows.
func (s *Snapshot) Exists() bool { return s.Len() > 0 || len(s.Definition.Columns) > 0 }

// arrange keeps the order of the last rewrite, for as long as any segment from then is visible.
func (d *Definition) arrange(columns []schema.Column, oldest Sequence) {
	if oldest > d.OrderedIn {
		return
	}
	ranks := make(map[string]int, len(d.Order))
	for i, name := range d.Order {
		ranks[name] = i - len(d.Order) // so that other names, at 0, come last
	}
	slices.SortStableFunc(columns, func(a, b schema.Column) int { return cmp.Compare(ranks[a.Name], ranks[b.Name]) })
}
