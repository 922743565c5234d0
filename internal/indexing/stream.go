package indexing

import (
	"cmp"
	"slices"

	"github.com/ovate/ovate/internal/fault"
	"github.com/ovate/ovate/internal/input"
	"github.com/ovate/ovate/internal/live"
	"github.com/ovate/ovate/internal/schema"
	"github.com/ovate/ovate/internal/task"
	"github.com/ovate/ovate/internal/timeline"
	"github.com/ovate/ovate/internal/vector"
	"github.com/ovate/ovate/segment"
)

// StreamConverter turns a stream's records into live rows, as a task would convert them.
// It is safe for concurrent use.
type StreamConverter struct {
	spec       *task.Spec
	request    input.Request
	eitherTime bool
}

// NewStreamConverter returns the converter for a spec.
func NewStreamConverter(spec *task.Spec) *StreamConverter {
	return &StreamConverter{spec: spec, request: requestFor(&spec.Schema)}
}

// NewPushConverter returns the converter for a datasource's pushes.
func NewPushConverter(pushes task.PushSchema) *StreamConverter {
	s := NewStreamConverter(pushes.Spec)
	s.eitherTime = pushes.EitherTime
	if s.eitherTime && !slices.ContainsFunc(s.request.Fields, func(field input.Field) bool { return field.Name == task.PushTimeField }) {
		s.request.Fields = append(s.request.Fields, input.Field{Name: task.PushTimeField})
	}
	return s
}

// Request returns the fields to read. The first is the timestamp's.
func (s *StreamConverter) Request() input.Request { return s.request }

// ChunkOf is the live.Chunker of the stream's batches.
func (s *StreamConverter) ChunkOf(t int64) schema.Interval { return chunkOf(s.spec, t) }

// Converted is what became of some records. The position of a record is the line of its place.
type Converted struct {
	Kept, Filtered *live.Batch    // nil if there are none; they own their memory
	Bad            []input.BadRow // in order
}

// ConvertPush converts the records of a push that were read with Request. It fails for a value that
// has no column to go to, or that would take one of the text columns out of its type.
func (s *StreamConverter) ConvertPush(rows *input.Rows, text TextColumns) (Converted, error) {
	fit := func(c *converter, batch *vector.Batch) error {
		return cmp.Or(c.refuseUnnamed(rows), c.keepText(text, rows, batch))
	}
	if !s.eitherTime {
		return s.convert(rows, nil, fit)
	}
	timed, timeField := takeEitherTime(rows)
	converted, err := s.convert(timed, nil, fit)
	for i := range converted.Bad {
		if bad := &converted.Bad[i]; bad.Field == schema.TimeColumn {
			bad.Field, bad.Cause = timeField, bad.Cause+" (give __time or timestamp, in ISO 8601 or milliseconds)"
		}
	}
	return converted, err
}

// ConvertWithin converts records that were read with Request, and filters out those whose times lie
// outside a window.
func (s *StreamConverter) ConvertWithin(rows *input.Rows, window Window) (Converted, error) {
	return s.convert(rows, window, nil)
}

// convert lets fit, if there is one, change or refuse the kept rows before they get their types.
func (s *StreamConverter) convert(rows *input.Rows, window Window, fit func(*converter, *vector.Batch) error) (Converted, error) {
	// What one batch discovers must not outlive it: a stream that ran for months would fill any
	// catalog, and a push that was refused would leave its mark.
	c := newConverter(s.spec, newCatalog(&s.spec.Schema), s.spec.Schema.Env(), len(s.request.Fields), rows.Batch.Rows+len(rows.Bad))
	c.window = window
	batch, verdicts, err := c.convert(rows)
	if err != nil {
		return Converted{}, err
	}
	converted := Converted{Bad: verdicts.samples}
	slices.SortStableFunc(converted.Bad, func(a, b input.BadRow) int { return cmp.Compare(a.Place.Line, b.Place.Line) })

	kept := make([]timeline.Position, 0, batch.Rows)
	var filtered []timeline.Position
	slices.Sort(verdicts.rejected)
	for row, dropped := range verdicts.dropped {
		switch position := timeline.Position(rows.Place(row).Line); {
		case !dropped:
			kept = append(kept, position)
		case len(verdicts.rejected) > 0 && verdicts.rejected[0] == row:
			verdicts.rejected = verdicts.rejected[1:]
		default:
			filtered = append(filtered, position)
		}
	}
	if len(filtered) > 0 {
		converted.Filtered = live.Tally(filtered)
	}
	if len(kept) > 0 {
		if fit != nil {
			if err := fit(c, batch); err != nil {
				return Converted{}, err
			}
		}
		names, values := storedColumns(c.outputs, batch)
		// A row that no segment can hold would keep every later one from being sealed.
		if err := checkNames(names); err != nil {
			return Converted{}, err
		}
		converted.Kept = live.NewBatch(names, values, kept, s.ChunkOf)
	}
	return converted, nil
}

func checkNames(names []string) error {
	for _, name := range names {
		if len(name) > segment.MaxNameBytes {
			return fault.New(fault.Limit, "the name of the field %.40q is longer than %d bytes", name, segment.MaxNameBytes)
		}
	}
	return nil
}

// takeEitherTime returns records in which each that has no __time, their first field, has its
// task.PushTimeField moved there. It also returns the name under which to report a bad time.
func takeEitherTime(rows *input.Rows) (_ *input.Rows, timeField string) {
	own, at := rows.Batch.Columns[0], slices.Index(rows.Names, task.PushTimeField)
	if own.Nulls == nil || rows.Batch.Columns[at].Type == schema.Null {
		return rows, schema.TimeColumn
	}
	moved, other := *rows, rows.Batch.Columns[at]
	moved.Batch = &vector.Batch{Rows: rows.Batch.Rows, Columns: slices.Clone(rows.Batch.Columns)}
	moved.Written = slices.Clone(rows.Written)
	moved.Written[at] = false // or the field would stay behind as a column of nulls
	if own.Type == schema.Null {
		moved.Batch.Columns[0], moved.Batch.Columns[at] = other, own
		return &moved, task.PushTimeField
	}
	var ownText, otherText vector.Vector
	vector.Cast(own, schema.String, &ownText)
	vector.Cast(other, schema.String, &otherText)
	times, left := vector.NewBuilder(schema.String), vector.NewBuilder(other.Type)
	for row := range rows.Batch.Rows {
		if own.IsNull(row) {
			times.AppendValue(otherText.Value(row))
			left.AppendNull()
		} else {
			times.AppendValue(ownText.Value(row))
			left.AppendValue(other.Value(row))
		}
	}
	moved.Batch.Columns[0], moved.Batch.Columns[at] = times.Finish(), left.Finish()
	if !hasValue(moved.Batch.Columns[at]) {
		moved.Batch.Columns[at] = vector.Repeat(vector.NullValue(schema.Null), rows.Batch.Rows)
	}
	return &moved, schema.TimeColumn
}

// storedColumns copies a converted batch's columns, in the order that a segment lists them. One
// whose type only its values can tell is left out while it has none, or a null that came first
// would make it a string for good.
func storedColumns(outputs []*output, batch *vector.Batch) (names []string, values *vector.Batch) {
	names = []string{schema.TimeColumn}
	values = &vector.Batch{Rows: batch.Rows, Columns: []*vector.Vector{keep(batch.Columns[timeID])}}
	for _, metrics := range []bool{false, true} {
		for _, out := range outputs {
			if (out.metric != nil) != metrics {
				continue
			}
			declared := out.stored
			if !metrics {
				declared = out.dimension.Type
			}
			switch v := batch.Columns[out.id]; {
			case v != nil && hasValue(v):
				if declared == schema.Null && v.Type != out.stored { // the type that discovery gave these rows
					typed := &vector.Vector{}
					vector.Cast(v, out.stored, typed)
					v = typed
				}
				values.Columns = append(values.Columns, keep(narrowest(v, &vector.Vector{})))
			case declared != schema.Null && out.position >= 0:
				values.Columns = append(values.Columns, vector.Repeat(vector.NullValue(declared), batch.Rows))
			default:
				continue
			}
			names = append(names, out.name)
		}
	}
	return names, values
}

// keep returns a copy of v in which equal strings share a code, unless they seldom repeat. Every
// query, the log and the seal would otherwise each handle the text of every row.
func keep(v *vector.Vector) *vector.Vector {
	if !v.Type.IsCoded() {
		builder := vector.NewBuilder(v.Type)
		builder.Append(v)
		return builder.Finish()
	}
	kept := &vector.Vector{Type: v.Type, Codes: make([]uint32, len(v.Codes)), Nulls: slices.Clone(v.Nulls)}
	var strings vector.Interner
	for row, code := range v.Codes {
		if row == hashedAtLeast && strings.Len() > row-row/16 && v.Dict.Len() <= len(v.Codes) && !v.Dict.Sorted {
			copy(kept.Codes, v.Codes)
			kept.Dict = v.Dict // dictionaries never change
			return kept
		}
		switch {
		case v.IsNull(row):
		case row > 0 && code == v.Codes[row-1] && !v.IsNull(row-1):
			kept.Codes[row] = kept.Codes[row-1]
		default:
			kept.Codes[row] = strings.Intern(v.Dict.Value(code))
		}
	}
	kept.Dict = strings.Dict()
	return kept
}
