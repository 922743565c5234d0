package middlemanager

import (
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/ovate/ovate/internal/indexing"
	"github.com/ovate/ovate/internal/input"
	"github.com/ovate/ovate/internal/live"
	"github.com/ovate/ovate/internal/query/sql"
	"github.com/ovate/ovate/internal/schema"
	"github.com/ovate/ovate/internal/task"
	"github.com/ovate/ovate/internal/timeline"
	"github.com/ovate/ovate/internal/vector"
)

// declaredTypes is the types that CREATE TABLE or ALTER TABLE gave to the fields of a push.
type declaredTypes map[string]schema.Type

// declaredTypes leaves out the columns that the push schema computes, which are not its fields.
func (p *pushLog) declaredTypes(snapshot *timeline.Snapshot) declaredTypes {
	if len(snapshot.Definition.Columns) == 0 {
		return nil
	}
	types := declaredTypes{}
	for _, column := range snapshot.Definition.Columns {
		if column.Declared {
			types[column.Name] = column.Type
		}
	}
	data := &p.spec.Schema
	delete(types, schema.TimeColumn)
	delete(types, data.Timestamp.Column)
	for _, transform := range data.Transforms {
		delete(types, transform.Name)
	}
	for _, metric := range data.Metrics {
		delete(types, metric.Name)
	}
	return types
}

// textColumns returns the columns that a push must leave as text: those that are multi-value, and
// those that a task loaded as text, since its lists may all have had one value. Text that only
// pushes have written stays with discovery, which has stored its earlier truths as 1 and 0.
func textColumns(snapshot *timeline.Snapshot) indexing.TextColumns {
	names := sync.OnceValue(func() map[string]bool {
		loaded, text := map[string]bool{}, map[string]bool{}
		for _, name := range snapshot.Definition.LoadedText {
			loaded[name] = true
		}
		for _, column := range snapshot.Columns() {
			if column.Type == schema.MultiString || column.Type == schema.String && loaded[column.Name] {
				text[column.Name] = true
			}
		}
		return text
	})
	return func(name string) bool { return names()[name] }
}

// undeclaredAmong leaves out the text columns to which the push schema gives a type.
func (p *pushLog) undeclaredAmong(text indexing.TextColumns) indexing.TextColumns {
	return func(name string) bool {
		return text(name) && !slices.ContainsFunc(p.spec.Schema.Dimensions, func(dimension task.Dimension) bool {
			return dimension.Name == name && dimension.Type != schema.Null
		})
	}
}

// fit converts the fields to their types, or names a value that does not fit. It leaves the lists
// and JSON of the text columns to the converter.
func (types declaredTypes) fit(rows *input.Rows, text indexing.TextColumns) (*input.Rows, error) {
	if len(types) == 0 {
		return rows, nil
	}
	fitted := *rows
	fitted.Batch = &vector.Batch{Rows: rows.Batch.Rows, Columns: slices.Clone(rows.Batch.Columns)}
	for i, name := range rows.Names {
		given := rows.Batch.Columns[i]
		to, declared := types[name]
		if !declared || given.Type == schema.Null || to.IsText() && (given.Type.IsText() || !given.Type.IsScalar() && text(name)) {
			continue
		}
		values, lost := vector.CastExactly(given, to, time.UTC)
		if len(lost) > 0 {
			return nil, fmt.Errorf("%s: %w; nothing was stored", rows.Place(lost[0]), sql.ErrMisfit(given, lost[0], schema.Column{Name: name, Type: types[name]}))
		}
		if given.Type == schema.JSON && to == schema.String {
			values = input.AsText(given) // a cast makes 1 and 0 of the truths among other values
		}
		fitted.Batch.Columns[i] = values
	}
	return &fitted, nil
}

// keepFloats undoes the converter's discovery of a double in any fraction. The batch must be new.
func (types declaredTypes) keepFloats(batch *live.Batch) {
	for i := range batch.Columns {
		if column := &batch.Columns[i]; column.Type.Element() == schema.Double && types[column.Name].Element() == schema.Float {
			floats := &vector.Vector{}
			vector.Cast(batch.Values.Columns[i], types[column.Name], floats)
			column.Type, batch.Values.Columns[i] = floats.Type, floats
		}
	}
}
