package sql

import (
	"context"
	"strings"
	"time"

	"github.com/ovate/ovate/internal/fault"
	"github.com/ovate/ovate/internal/query"
	"github.com/ovate/ovate/internal/query/plan"
	"github.com/ovate/ovate/internal/schema"
	"github.com/ovate/ovate/internal/timeline"
	"github.com/ovate/ovate/internal/vector"
)

// Rows is a plan whose rows are to be stored.
type Rows struct {
	Plan    plan.Node
	outputs []output
	zone    *time.Location
}

// output makes a stored column from the plan's column at the same position.
type output struct {
	schema.Column // its values must fit this type exactly

	// For a first or last metric, the plan's column that has the times; otherwise 0.
	timesAt int
	first   bool
}

// stored returns the column as a segment holds it.
func (o output) stored() schema.Column {
	switch {
	case o.timesAt > 0:
		o.Type = schema.TimedOf(o.Type)
	case o.Name != schema.TimeColumn:
		o.Type = timeline.StoredType(o.Type)
	}
	return o.Column
}

// Stream runs the plan, and passes its rows to add in their stored types. It returns their number.
func (r *Rows) Stream(ctx context.Context, session query.Session, add func(names []string, rows *vector.Batch) error) (count int64, err error) {
	names := make([]string, len(r.outputs))
	for i, o := range r.outputs {
		names[i] = o.Name
	}
	converted := vector.Batch{Columns: make([]*vector.Vector, len(names))}
	err = session.Run(ctx, r.Plan, func(batch *vector.Batch) (err error) {
		for i, o := range r.outputs {
			if converted.Columns[i], err = o.convert(batch.Columns[i], batch, r.zone); err != nil {
				return err
			}
		}
		converted.Rows = batch.Rows
		count += int64(batch.Rows)
		return add(names, &converted)
	})
	return count, err
}

func (o output) convert(given *vector.Vector, batch *vector.Batch, zone *time.Location) (*vector.Vector, error) {
	values, lost := vector.CastExactly(given, o.Type, zone)
	if len(lost) > 0 {
		return nil, ErrMisfit(given, lost[0], o.Column)
	}
	stored := &vector.Vector{}
	switch to := o.stored().Type; {
	case to == values.Type:
		return values, nil
	case o.timesAt > 0:
		vector.WithTimes(values, batch.Columns[o.timesAt], o.first, stored)
	default:
		vector.Cast(values, to, stored)
	}
	return stored, nil
}

// ErrMisfit says that a value cannot be stored in a column.
func ErrMisfit(values *vector.Vector, row int, column schema.Column) error {
	const most = 80
	value := string(vector.AppendJSON(nil, values, row))
	if len(value) > most {
		value = strings.ToValidUTF8(value[:most], "") + "..."
	}
	var hint string
	if column.Type.IsTime() {
		if other, found := vector.TimeLookalike(values.Value(row)); found {
			hint = "; it looks like " + other.Name + ", not milliseconds"
		}
	}
	return fault.New(fault.Invalid, "%s cannot be stored in the column %s, which is a %s%s", value, schema.Quote(column.Name), column.Type.FullSQLName(), hint)
}

// fitting returns the type that values take in a column. A VARCHAR holds several if they do.
func fitting(values, column schema.Type) schema.Type {
	if column.IsText() && values != schema.MultiString {
		return schema.String
	} else if column.IsText() {
		return schema.MultiString
	}
	return column
}
