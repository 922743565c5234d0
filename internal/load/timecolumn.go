package load

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/ovate/ovate/internal/fault"
	"github.com/ovate/ovate/internal/input"
	"github.com/ovate/ovate/internal/schema"
	"github.com/ovate/ovate/internal/task"
	"github.com/ovate/ovate/internal/vector"
)

// sampledValues is how many values of each column help to choose the time column.
const sampledValues = 20

// usualTimeNames are in order of preference, in lower case and without punctuation.
var usualTimeNames = []string{"timestamp", "time", "ts", "datetime", "eventtime", "eventtimestamp", "date", "eventdate", "day"}

// timeLikeName matches the names under which a column of bare numbers may hold times.
var timeLikeName = regexp.MustCompile(`(?i:time|date|epoch|_at$|_ts$|^ts|^day$|^d[ts]$)|[a-z]At$`)

// sampleColumn is the first values of a column.
type sampleColumn struct {
	name    string
	isTyped bool // the file says that it holds times
	values  []string
	place   input.Place // of the first value
}

var errEnough = errors.New("the sample is complete")

// sample returns the columns of the first rows of a file, or none if it has no rows.
func sample(ctx context.Context, f *file, options Options) ([]sampleColumn, error) {
	var columns []sampleColumn
	request := input.Request{All: true, AllHint: schema.String, Except: options.Exclude}
	err := f.read(ctx, input.Env{}, request, func(rows *input.Rows) error {
		if rows.Batch.Rows == 0 {
			return rows.Bad[0]
		}
		for i, values := range rows.Batch.Columns {
			column := sampleColumn{name: rows.Names[i], isTyped: values.Type == schema.Timestamp}
			var texts vector.Vector
			vector.Cast(values, schema.String, &texts)
			for row := 0; row < texts.Len() && len(column.values) < sampledValues; row++ {
				if !texts.IsNull(row) {
					if column.values = append(column.values, string(texts.Text(row))); len(column.values) == 1 {
						column.place = rows.Place(row)
					}
				}
			}
			columns = append(columns, column)
		}
		return errEnough
	})
	if errors.Is(err, errEnough) {
		err = nil
	}
	return columns, err
}

// spellings returns those that read some of the column's values.
func (c *sampleColumn) spellings(among []*spelling) []*spelling {
	return slices.DeleteFunc(slices.Clone(among), func(s *spelling) bool {
		return !slices.ContainsFunc(c.values, func(value string) bool {
			_, ok := s.read(value)
			return ok
		})
	})
}

func (c *sampleColumn) holdsTimes(among []*spelling) bool {
	return c.isTyped || slices.ContainsFunc(c.spellings(among), func(s *spelling) bool {
		return !s.isNumber || timeLikeName.MatchString(c.name)
	})
}

// nameRank is lower for a likelier name, and len(usualTimeNames) for most.
func (c *sampleColumn) nameRank() int { return rankOfName(c.name) }

func rankOfName(name string) int {
	if name == schema.TimeColumn {
		return -1
	}
	bare := strings.ToLower(strings.NewReplacer("_", "", " ", "", "-", "", "@", "").Replace(name))
	if rank := slices.Index(usualTimeNames, bare); rank >= 0 {
		return rank
	}
	return len(usualTimeNames)
}

// chooseTime returns the time column and the spellings that it may be in.
func chooseTime(file string, columns []sampleColumn, options Options) (*sampleColumn, []*spelling, error) {
	among := knownSpellings()
	if options.TimeFormat != "" {
		given, err := newSpelling(options.TimeFormat)
		if err != nil {
			return nil, nil, err
		}
		among = []*spelling{given}
	}
	var column *sampleColumn
	var err error
	if options.TimeColumn != "" {
		column, err = namedColumn(file, columns, options.TimeColumn)
	} else {
		column, err = likeliestColumn(file, columns, among)
	}
	if err != nil {
		return nil, nil, err
	}
	spellings := column.spellings(among)
	switch {
	case column.isTyped:
		millis, err := newSpelling(string(task.MillisTime))
		return column, []*spelling{millis}, err
	case options.TimeFormat != "":
		return column, among, nil
	case len(column.values) == 0:
		return nil, nil, fault.New(fault.Invalid, "%s: the time column %q is empty; name another with --time-column", file, column.name)
	case len(spellings) == 0:
		return nil, nil, unknownSpelling(column)
	}
	return column, spellings, nil
}

func unknownSpelling(column *sampleColumn) error {
	value := column.values[0]
	advice := `give its pattern with --time-format, such as "dd/MM/yyyy HH:mm" or millis, or name another column with --time-column`
	if days, ok := vector.ParseDouble([]byte(value)); ok && days > 2e4 && days < 8e4 {
		advice = "if it is a spreadsheet's serial number, format the column as dates and save again; otherwise " + advice
	}
	return fault.New(fault.Invalid, "%s, column %q: %s is not a time in any known spelling; %s",
		column.place, column.name, schema.Quote(value), advice)
}

func namedColumn(file string, columns []sampleColumn, name string) (*sampleColumn, error) {
	var alike []*sampleColumn
	for i := range columns {
		if columns[i].name == name {
			return &columns[i], nil
		}
		if strings.EqualFold(columns[i].name, name) {
			alike = append(alike, &columns[i])
		}
	}
	if len(alike) != 1 {
		return nil, fault.New(fault.Invalid, "%s has no column %q to take the time from; its columns are %s", file, name, listNames(columns))
	}
	return alike[0], nil
}

func likeliestColumn(file string, columns []sampleColumn, among []*spelling) (*sampleColumn, error) {
	byRank := slices.Clone(columns)
	slices.SortStableFunc(byRank, func(a, b sampleColumn) int { return a.nameRank() - b.nameRank() })
	candidates := slices.DeleteFunc(slices.Clone(byRank), func(c sampleColumn) bool { return !c.holdsTimes(among) })
	hasUsualName := func(c *sampleColumn) bool { return c.nameRank() < len(usualTimeNames) }
	switch {
	case len(candidates) > 0 && hasUsualName(&candidates[0]):
		return &candidates[0], nil
	case len(byRank) > 0 && hasUsualName(&byRank[0]):
		return &byRank[0], nil // rather than a birthday, say: the error will be about its spelling
	case len(candidates) == 1:
		return &candidates[0], nil
	case len(candidates) > 1:
		choices := make([]choice, len(candidates))
		for i, candidate := range candidates {
			choices[i] = choice{"timeColumn", candidate.name}
		}
		return nil, doubt{fault.New(fault.Invalid, "%s has several columns of times, %s; choose one with --time-column", file, listNames(candidates)), choices}
	}
	return nil, fault.New(fault.Invalid,
		"%s has no column that looks like times; name one with --time-column (and its spelling with --time-format). The columns are %s",
		file, listNames(columns))
}

func listNames(columns []sampleColumn) string {
	const most = 30
	var names []string
	for _, column := range columns[:min(len(columns), most)] {
		names = append(names, schema.Quote(column.name))
	}
	if len(columns) > most {
		names = append(names, "...")
	}
	return strings.Join(names, ", ")
}
