package input

import (
	"slices"
	"unicode/utf8"

	"github.com/ovate/ovate/internal/schema"
	"github.com/ovate/ovate/internal/vector"
)

// This file has what the formats with a schema share: Parquet, ORC and Avro.

// choice is how a column of a batch comes from a top-level column of a file.
type choice struct {
	column     int
	flat       *flatField // what to take from it, if not all
	structured bool
	asJSON     bool // the caller stores it as JSON
}

// choose arranges a batch for a file's columns. A choice is nil for a field that the file lacks.
func (s *selection) choose(columns []string, format *Format) (names []string, _ []*choice, _ error) {
	var offered []string
	var all []choice
	for i, name := range columns {
		if format.shows(name) {
			offered, all = append(offered, name), append(all, choice{column: i})
		}
	}
	for i, flat := range format.flattened {
		if c := (choice{column: slices.Index(columns, flat.root)}); c.column >= 0 {
			if !flat.isWhole() {
				c.flat = &format.flattened[i]
			}
			offered, all = append(offered, flat.name), append(all, c)
		}
	}
	names, sources, err := s.layout(offered, &Format{spec: format.spec})
	choices := make([]*choice, len(sources))
	for i, source := range sources {
		if source >= 0 {
			choices[i] = &all[source]
			field := s.field(names[i], i)
			choices[i].structured, choices[i].asJSON = field.Structured, field.Hint == schema.JSON
		}
	}
	return names, choices, err
}

// rowsPerBatch is fewer than usual when there are very many columns.
func rowsPerBatch(columns int) int {
	return max(min(vector.BatchRows, maxBatchCells/max(columns, 1)), 1)
}

// finishPlain turns truths into text, unless they are wanted as they are.
func (c *choice) finishPlain(dst *vector.Vector) {
	if dst.Type == schema.Boolean && !c.structured {
		*dst = *AsText(dst)
	}
}

// jsonRows collects a column that is put together as JSON, a row at a time.
type jsonRows struct {
	text    []byte // of the row
	members int    // of the row's lists and objects
	invalid bool   // the row has text that is not UTF-8

	values     *vector.Builder
	canonical  []byte
	parser     vector.JSONParser
	sawInvalid bool
}

// checkSize refuses a row that has grown too large.
func (j *jsonRows) checkSize() error { return nestedSize{j.members, len(j.text)}.checkRecord() }

// appendLeaf adds a value to the row. Its text is checked only if it is suspect.
func (j *jsonRows) appendLeaf(values *vector.Vector, at int, suspect bool) {
	j.invalid = j.invalid || suspect && !isValidText(values, at)
	j.text = vector.AppendJSON(j.text, values, at)
}

// endKey makes a name of the value that starts at an offset of the row.
func (j *jsonRows) endKey(start int) {
	if len(j.text) > start && j.text[start] != '"' {
		j.text = vector.AppendQuoted(j.text[:start], slices.Clone(j.text[start:]))
	}
	j.text = append(j.text, ':')
}

// startMember starts a member of an object, whose brace is open.
func (j *jsonRows) startMember(index int, name string) {
	if j.members++; index > 0 {
		j.text = append(j.text, ',')
	}
	j.text = append(vector.AppendQuoted(j.text, []byte(name)), ':')
}

// endRow adds what it keeps of the row to the size of its record.
func (j *jsonRows) endRow(c *choice, record *nestedSize) (err error) {
	if err := j.checkSize(); err != nil {
		return err
	}
	if j.values == nil {
		j.values = vector.NewBuilder(schema.JSON)
	}
	switch j.canonical, err = j.parser.Append(j.canonical[:0], j.text); {
	case j.invalid:
		j.values.AppendText([]byte("\"\xff\"")) // for rejectInvalidText to find
		j.sawInvalid = true
	case err != nil:
		return err
	default:
		kept := j.canonical
		if c.flat != nil {
			kept = c.flat.find(kept)
		}
		j.values.AppendJSON(kept)
		*record = record.plus(nestedSize{min(j.members, len(kept)/len("0,")), len(kept)})
	}
	j.text, j.members, j.invalid = j.text[:0], 0, false
	return record.checkRecord()
}

// finish fills dst with the rows, of which there are some. If they are lists of plain values,
// element is the type that holds those, and otherwise Null.
func (j *jsonRows) finish(c *choice, element schema.Type, dst *vector.Vector) {
	values := j.values.Finish()
	if cap(j.text) > LongRecordBytes {
		j.text, j.canonical, j.parser = nil, nil, vector.JSONParser{}
	}
	switch j.values = nil; {
	case !c.structured:
		*dst = *AsText(values)
	case element != schema.Null && c.flat == nil && !j.sawInvalid:
		*dst = vector.Vector{}
		vector.Cast(values, schema.ArrayOf(element), dst)
	default:
		*dst = *values
	}
}

// hasInvalidText reports whether any value of a dictionary, which may be nil, is not UTF-8.
func hasInvalidText(dict *vector.Dict) bool {
	// Valid as a whole, the values could still split a character between them.
	splitsCharacter := func(offset uint32) bool { return int(offset) < len(dict.Data) && !utf8.RuneStart(dict.Data[offset]) }
	return dict != nil && (!utf8.Valid(dict.Data) || slices.ContainsFunc(dict.Offsets, splitsCharacter))
}

// spreadRows moves the values of dst to the rows whose mark is present, and makes the others null.
func spreadRows[Mark comparable](dst *vector.Vector, marks []Mark, present Mark) {
	switch {
	case dst.Type.IsInteger():
		dst.Longs = spread(dst.Longs, marks, present)
	case dst.Type.IsFloating():
		dst.Doubles = spread(dst.Doubles, marks, present)
	default:
		dst.Codes = spread(dst.Codes, marks, present)
	}
	nulls := dst.EnsureNulls()
	for row, mark := range marks {
		nulls[row] = mark != present
	}
}

func spread[T any, Mark comparable](values []T, marks []Mark, present Mark) []T {
	next := len(values)
	values = vector.Grow(values, len(marks)-next)[:len(marks)]
	var zero T
	for row := len(marks) - 1; row >= 0; row-- {
		if marks[row] == present {
			next--
			values[row] = values[next]
		} else {
			values[row] = zero
		}
	}
	return values
}

// rejectInvalidText turns the rows that hold invalid UTF-8 into bad rows.
func rejectInvalidText(rows *Rows) {
	kept := make([]uint32, 0, rows.Batch.Rows)
	for row := range rows.Batch.Rows {
		good := true
		for i, column := range rows.Batch.Columns {
			if good = isValidText(column, row); !good {
				rows.Bad = append(rows.Bad, BadRow{Place: rows.Place(row), Field: rows.Names[i], Cause: "the text is not valid UTF-8"})
				break
			}
		}
		if good {
			kept = append(kept, uint32(row))
		}
	}
	all := rows.Batch
	rows.Batch, rows.kept = &vector.Batch{}, kept
	all.Take(kept, rows.Batch)
}

func isValidText(column *vector.Vector, row int) bool {
	switch {
	case column.Type.IsNumeric() || column.IsNull(row):
		return true
	case column.Type.IsCoded():
		return utf8.Valid(column.Text(row))
	}
	for element := column.Offsets[row]; element < column.Offsets[row+1]; element++ {
		if !isValidText(column.Elements, int(element)) {
			return false
		}
	}
	return true
}
