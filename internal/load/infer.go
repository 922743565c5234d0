package load

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/ovate/ovate/internal/fault"
	"github.com/ovate/ovate/internal/input"
	"github.com/ovate/ovate/internal/schema"
)

// timeColumn is the time column, and the spellings that have read all of it so far.
type timeColumn struct {
	name      string
	values    []string // the first few
	spellings []*spelling
	surveys   []timeSurvey
}

// inference builds a table from one file after another.
type inference struct {
	options  Options
	existing map[string]schema.Type // of the columns to append to
	fits     map[string]*fit
	report   *reporter
	table    table
	time     *timeColumn // nil until a file has rows
	kinds    map[string]valueKinds
	possible map[string]valueKinds // the same, had none been asked for as text
	truths   map[string]truthKinds
	names    []string // of the other columns, in order of first sight

	foundAsText map[string]bool // the columns that --text or the datasource makes text
	firstSample []sampleColumn
}

func newInference(options Options, existing map[string]schema.Type, report *reporter) *inference {
	return &inference{
		options: options, existing: existing, report: report, fits: map[string]*fit{}, table: table{conversions: map[string]string{}},
		kinds: map[string]valueKinds{}, possible: map[string]valueKinds{}, truths: map[string]truthKinds{}, foundAsText: map[string]bool{},
	}
}

// infer reads all of the files.
func infer(ctx context.Context, files []*file, options Options, existing map[string]schema.Type, report *reporter) (*table, error) {
	in := newInference(options, existing, report)
	for _, file := range files {
		if err := in.addFile(ctx, file); err != nil {
			return nil, err
		}
	}
	return &in.table, in.settle()
}

// settle completes the table, once all files have been added.
func (in *inference) settle() error {
	if in.table.rows == 0 {
		return fault.New(fault.Invalid, "there are no rows to load, so nothing has been changed")
	}
	if err := in.settleTime(); err != nil {
		return err
	}
	return in.settleColumns()
}

func (in *inference) addFile(ctx context.Context, f *file) error {
	formats, err := sniff(f, in.options)
	if err != nil {
		return err
	}
	return in.addAs(ctx, f, formats)
}

// addAs adds a file in the first of some formats that reads it.
func (in *inference) addAs(ctx context.Context, f *file, formats []input.FormatSpec) (err error) {
	var found *survey
	var times *timeColumn
	var failure error
	for _, format := range formats {
		f.format = format
		if found, times, err = in.examine(ctx, f); err == nil {
			break
		}
		failure = cmp.Or(failure, err)
	}
	if err != nil {
		return advise(failure, f)
	}
	if found != nil && found.severalLines != nil && in.options.Quoting == nil {
		found, times, err = in.reconsiderQuotes(ctx, f, found, times)
	}
	switch {
	case err != nil:
		return err
	case found == nil:
		in.report.say("%s has no rows.", f.name)
		return nil
	case f.topic != nil:
		in.forgiveStrays(found)
	}
	if err := times.narrow(f, found, in.options); err != nil {
		return err
	}
	in.time = times
	in.table.files, in.table.rows = append(in.table.files, f), in.table.rows+found.rows
	return in.addColumns(ctx, f, found)
}

func (s *survey) names() []string {
	return slices.SortedFunc(maps.Keys(s.columns), func(a, b string) int { return s.columns[a].first.compare(s.columns[b].first) })
}

// examine reads a file in its present format. It returns no survey if there are no rows.
func (in *inference) examine(ctx context.Context, f *file) (*survey, *timeColumn, error) {
	columns, err := sample(ctx, f, in.options)
	if err != nil || len(columns) == 0 {
		return nil, nil, err
	}
	times := in.time
	if times == nil {
		in.firstSample = columns
		column, spellings, err := chooseTime(f.name, columns, in.options)
		if err != nil {
			return nil, nil, err
		}
		times = &timeColumn{column.name, column.values, spellings, slices.Repeat([]timeSurvey{noTimes}, len(spellings))}
	} else if column, err := namedColumn(f.name, columns, times.name); err != nil {
		return nil, nil, fault.New(fault.Invalid, "%s lacks the time column %q of the files before it; load it on its own", f.name, times.name)
	} else if column.name != times.name {
		f.rename(column.name, times.name)
	}
	found, err := surveyFile(ctx, f, times, in.options.Exclude, in.report)
	return found, times, err
}

// advise adds to an error from reading a file the flags that may help.
func advise(err error, f *file) error {
	bad, isBadRow := errors.AsType[input.BadRow](err)
	switch isDelimited := f.format.FindColumnsFromHeader; {
	case fault.KindOf(err) == fault.Unsupported && strings.HasSuffix(err.Error(), "leave it out"):
		return fmt.Errorf("%w with --exclude", err)
	case !isBadRow:
		return err
	case isDelimited && strings.Contains(bad.Cause, "fields"):
		return fault.New(fault.Invalid, "%w: %s (the header was taken from line %d and the delimiter to be %q; --skip-lines and --delimiter say otherwise)",
			err, schema.Quote(bad.Record), f.format.SkipHeaderRows+1, f.format.Delimiter)
	case bad.Record != "":
		return fault.New(fault.Invalid, "%w: %s", err, schema.Quote(bad.Record))
	}
	return fault.New(fault.Invalid, "%w", err)
}

// narrow drops the spellings that a file has ruled out, and fails if that is all of them.
func (t *timeColumn) narrow(f *file, whole *survey, options Options) error {
	found := whole.times
	var spellings []*spelling
	var surveys []timeSurvey
	longest := 0 // the spelling that lasted longest
	for i, survey := range found {
		if survey.misfit == nil {
			survey.merge(t.surveys[i])
			spellings, surveys = append(spellings, t.spellings[i]), append(surveys, survey)
		} else if found[longest].misfit == nil || survey.misfit.compare(found[longest].misfit.order) > 0 {
			longest = i
		}
	}
	if len(spellings) > 0 {
		t.spellings, t.surveys = spellings, surveys
		return nil
	}
	misfit, format := found[longest].misfit, t.spellings[longest].format
	where := fmt.Sprintf("%s, column %q", misfit.place, t.name)
	title := ""
	if line := misfit.place.Line; f.format.FindColumnsFromHeader && line == whole.firstRow.place.Line {
		title = fmt.Sprintf(" (the header was taken from line %d; if that is a title and this line is the header, give --skip-lines %d)", f.format.SkipHeaderRows+1, line-1)
	}
	switch {
	case misfit.isNull:
		return fault.New(fault.Invalid, "%s: the time is missing%s; remove the row, or name another column with --time-column", where, title)
	case options.TimeFormat != "":
		return fault.New(fault.Invalid, "%s: %s is not a time in the --time-format %q%s", where, schema.Quote(misfit.text), format, title)
	}
	return fault.New(fault.Invalid, "%s: %s is not a time like the others, whose format is %q%s; correct or remove the row, or give --time-format",
		where, schema.Quote(misfit.text), format, title)
}

// settleTime takes the first spelling left, unless another would give other times.
func (in *inference) settleTime() error {
	t := in.time
	for i, survey := range t.surveys {
		if survey.digest != t.surveys[0].digest {
			return t.ambiguity(t.spellings[0], t.spellings[i])
		}
	}
	in.table.timeColumn, in.table.timeFormat, in.table.span = t.name, t.spellings[0].format, t.surveys[0].span
	return nil
}

func (t *timeColumn) ambiguity(a, b *spelling) error {
	instance := ""
	for _, value := range t.values {
		first, _ := a.read(value)
		if second, _ := b.read(value); first != second {
			instance = fmt.Sprintf(" (%s is %s or %s)", schema.Quote(value), schema.FormatTime(first, time.UTC), schema.FormatTime(second, time.UTC))
			break
		}
	}
	return doubt{
		fault.New(fault.Invalid, "the times in column %q can be read in two ways%s; choose with --time-format %q or --time-format %q",
			t.name, instance, a.format, b.format),
		[]choice{{"timeFormat", a.format}, {"timeFormat", b.format}},
	}
}

func describeFormat(format input.FormatSpec) string {
	description := map[string]string{"json": "JSON", "parquet": "Parquet", "orc": "ORC", "avro_ocf": "Avro", "csv": "CSV", "tsv": "TSV"}[format.Type]
	if format.Delimiter == "\t" {
		description = "TSV"
	} else if format.Delimiter != "" && format.Delimiter != "," {
		description += fmt.Sprintf(" with the delimiter %q", format.Delimiter)
	}
	if format.SkipHeaderRows > 0 {
		description += ", " + countOf(int64(format.SkipHeaderRows), "line") + " skipped above the header"
	}
	if format.DecimalMark == "," {
		description += ", decimal commas"
	}
	return description
}
