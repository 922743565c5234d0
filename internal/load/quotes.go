package load

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/ovate/ovate/internal/fault"
	"github.com/ovate/ovate/internal/input"
	"github.com/ovate/ovate/internal/schema"
	"github.com/ovate/ovate/internal/vector"
)

// mayBeUnquoted reports whether a file is read with quoting although its quotes may be mere text.
func mayBeUnquoted(format input.FormatSpec) bool {
	return format.Type == "csv" && format.Delimiter == "\t"
}

// firstOfSeveralLines returns the first name or value of a batch that has a line break, or nil.
func firstOfSeveralLines(rows *input.Rows) (first *example) {
	for i, values := range rows.Batch.Columns {
		if strings.ContainsAny(rows.Names[i], "\r\n") && rows.Batch.Rows > 0 {
			return &example{place: rows.Place(0), text: rows.Names[i]}
		}
		if values.Type != schema.String { // a list, if some value has its delimiter
			texts := &vector.Vector{}
			vector.Cast(values, schema.String, texts)
			values = texts
		}
		for row := range values.Len() {
			if !values.IsNull(row) && bytes.ContainsAny(values.Text(row), "\r\n") {
				first = earlier(first, exampleOf(rows, values, row))
				break
			}
		}
	}
	return first
}

func (s *survey) hasReadableTimes() bool {
	return slices.ContainsFunc(s.times, func(t timeSurvey) bool { return t.misfit == nil })
}

// reconsiderQuotes takes the quoted reading of a file with tabs in which a value spans lines. Two
// stray quotes make such a value of all the rows between them, and then every line is a whole row.
func (in *inference) reconsiderQuotes(ctx context.Context, f *file, quoted *survey, times *timeColumn) (*survey, *timeColumn, error) {
	plain, firstSample := *f, in.firstSample
	plain.format.Type, plain.format.Renames = "tsv", nil
	unquoted, plainTimes, err := in.examine(ctx, &plain)
	if err != nil && fault.KindOf(err) != fault.Invalid && !isBadRow(err) {
		return nil, nil, err
	}
	if err != nil || unquoted == nil || !unquoted.hasReadableTimes() || unquoted.rows == quoted.rows {
		in.firstSample = firstSample
		return quoted, times, nil
	}
	// A real value may hold rows that were pasted into it, but does not also start with the
	// last fields of its own row and end with the first ones.
	value := quoted.severalLines
	firstLine, lastLine := value.text[:strings.IndexAny(value.text, "\r\n")], value.text[strings.LastIndexAny(value.text, "\r\n"):]
	if !quoted.hasReadableTimes() || strings.Contains(firstLine, "\t") && strings.Contains(lastLine, "\t") {
		*f = plain
		in.report.say("%s: a quote does not enclose a field, so quotes are kept as text; --quoting on says otherwise.", value.place)
		return unquoted, plainTimes, nil
	}
	return nil, nil, doubt{fault.New(fault.Invalid,
		"%s: a quote may open a value of several lines, which gives %s, or be part of the text, which gives %s; choose with --quoting on or --quoting off",
		value.place, countOf(quoted.rows, "row"), countOf(unquoted.rows, "row")), []choice{{"quoting", "on"}, {"quoting", "off"}}}
}

func isBadRow(err error) bool {
	_, is := errors.AsType[input.BadRow](err)
	return is
}
