package indexing

import (
	"fmt"
	"slices"

	"github.com/ovate/ovate/internal/fault"
	"github.com/ovate/ovate/internal/input"
	"github.com/ovate/ovate/internal/query/sql"
	"github.com/ovate/ovate/internal/schema"
	"github.com/ovate/ovate/internal/task"
	"github.com/ovate/ovate/internal/vector"
)

// TextColumns reports whether a column must stay text, plain or multi-value. It is asked only about
// those that get truths, lists or JSON.
type TextColumns func(name string) bool

// keepText stores the "auto" dimensions among the text columns as a string dimension would. Left to
// discovery, a truth would be 1 beside older rows' "true", and a list would make arrays of them all.
func (c *converter) keepText(isText TextColumns, rows *input.Rows, kept *vector.Batch) error {
	for _, out := range c.outputs {
		values := kept.Columns[out.id]
		if values == nil || out.metric != nil || out.dimension.Type != schema.Null ||
			values.Type != schema.Boolean && values.Type.IsScalar() || !isText(out.name) {
			continue
		}
		if row := firstNested(values); row >= 0 {
			misfit := sql.ErrMisfit(values, row, schema.Column{Name: out.name, Type: schema.String})
			if kept.Rows < rows.Batch.Rows {
				row = int(c.survivors[row])
			}
			return fmt.Errorf("%s: %w; nothing was stored", rows.Place(row), misfit)
		}
		if values = input.AsText(values); values.Type == schema.MultiString {
			values = out.lists.arrange(values, task.Array)
		}
		kept.Columns[out.id], out.stored = values, values.Type
	}
	return nil
}

// firstNested returns the first row that is neither a single value nor a list of those, or -1.
func firstNested(v *vector.Vector) int {
	if v.Type != schema.JSON {
		return -1
	}
	for row := range v.Codes {
		switch {
		case v.IsNull(row):
		case vector.IsJSONObject(v.Text(row)):
			return row
		case vector.IsJSONArray(v.Text(row)):
			for _, element := range vector.JSONMembers(v.Text(row)) {
				if vector.IsJSONObject(element) || vector.IsJSONArray(element) {
					return row
				}
			}
		}
	}
	return -1
}

// refuseUnnamed fails if a kept record has a value in the field "", which discovery passes over.
func (c *converter) refuseUnnamed(rows *input.Rows) error {
	data, at := &c.spec.Schema, slices.Index(rows.Names, "")
	if at < 0 || data.Discovery == task.NoDiscovery || data.Excluded[""] {
		return nil
	}
	values := rows.Batch.Columns[at]
	for row, dropped := range c.records.verdicts.dropped {
		if !dropped && !values.IsNull(row) {
			return fault.New(fault.Invalid,
				`%s: a field with an empty name cannot be a column; name it, or list "" in the schema's dimensionExclusions; nothing was stored`, rows.Place(row))
		}
	}
	return nil
}
