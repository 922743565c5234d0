package load

import (
	"bytes"
	"cmp"
	"context"
	"hash/maphash"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/ovate/ovate/internal/cores"
	"github.com/ovate/ovate/internal/fault"
	"github.com/ovate/ovate/internal/input"
	"github.com/ovate/ovate/internal/schema"
	"github.com/ovate/ovate/internal/vector"
)

// order is a position in a file: a batch, and a row or column of it.
type order struct {
	ordinal uint64
	index   int
}

func (a order) compare(b order) int {
	return cmp.Or(cmp.Compare(a.ordinal, b.ordinal), cmp.Compare(a.index, b.index))
}

// example is a value to show in a message.
type example struct {
	order
	place  input.Place
	text   string
	isNull bool
}

func exampleOf(rows *input.Rows, texts *vector.Vector, row int) *example {
	e := &example{order: order{rows.Ordinal, row}, place: rows.Place(row), isNull: texts.IsNull(row)}
	if !e.isNull {
		e.text = string(texts.Text(row))
	}
	return e
}

// earlier returns the first of two examples from one file, either of which may be nil.
func earlier(a, b *example) *example {
	if a == nil || b != nil && b.compare(a.order) < 0 {
		return b
	}
	return a
}

// columnSurvey is what the values of a column have in common, under each style of numbers.
type columnSurvey struct {
	first   order
	kinds   [styleCount]valueKinds
	misfits [styleCount]*example // the first value that is not a number
	marked  *example             // the first value that is a number with a point or comma
	numbers int64                // in any style
	others  int64

	truths         truthKinds
	hasPlainNumber bool
	wantedAsText   bool
}

func (c *columnSurvey) merge(other *columnSurvey) {
	if other.first.compare(c.first) < 0 {
		c.first = other.first
	}
	for style := range c.kinds {
		c.kinds[style] |= other.kinds[style]
		c.misfits[style] = earlier(c.misfits[style], other.misfits[style])
	}
	c.marked = earlier(c.marked, other.marked)
	c.numbers += other.numbers
	c.others += other.others
	c.truths |= other.truths
	c.hasPlainNumber = c.hasPlainNumber || other.hasPlainNumber
}

func (c *columnSurvey) addKind(kind valueKinds) {
	for style := range c.kinds {
		c.kinds[style] |= kind
	}
}

// surveyColumn looks at one column of a batch. Only a delimited file's text can be a number.
func surveyColumn(rows *input.Rows, index int, format string) *columnSurvey {
	values := input.AsText(rows.Batch.Columns[index])
	c := &columnSurvey{first: order{rows.Ordinal, index}, truths: surveyTruths(values, format == "csv" || format == "tsv")}
	switch {
	case hasNesting(rows.Batch.Columns[index]):
		c.addKind(textValues | nestedValues)
	case values.Type == schema.String && !isTyped(format):
		c.addTexts(rows, values)
		if format == "json" {
			c.addKind(quotedValues)
		}
	case values.Type.IsText():
		c.addKind(textValues)
	default:
		var kinds valueKinds
		for row := range values.Len() {
			switch {
			case values.IsNull(row):
				continue
			case values.Type == schema.Float:
				kinds |= floatValues
			case values.Type == schema.Double:
				kinds |= doubleValues
			default:
				kinds |= classifyLong(values.Longs[row])
			}
			c.numbers++
		}
		c.addKind(kinds)
	}
	return c
}

func (c *columnSurvey) addTexts(rows *input.Rows, texts *vector.Vector) {
	var scratch []byte
	for row := range texts.Codes {
		if texts.IsNull(row) {
			continue
		}
		text := texts.Text(row)
		if len(text) == 0 {
			continue // a task stores it as null in a column of numbers
		}
		plain := classify(text)
		c.hasPlainNumber = c.hasPlainNumber || plain != textValues
		if plain&(integerValues|hugeValues) != 0 {
			c.addKind(plain)
			c.numbers++
			continue
		}
		isNumber := false
		for style := range styleCount {
			kind := plain
			if style != plainStyle {
				if c.misfits[style] != nil {
					continue
				}
				kind = classifyStyled(text, style, &scratch)
			}
			c.kinds[style] |= kind
			if kind == textValues && c.misfits[style] == nil {
				c.misfits[style] = exampleOf(rows, texts, row)
			}
			isNumber = isNumber || kind != textValues
		}
		if !isNumber {
			c.others++
			continue
		}
		if c.numbers++; c.marked == nil && bytes.ContainsAny(text, ".,．，") {
			c.marked = exampleOf(rows, texts, row)
		}
	}
}

// timeSurvey is how one spelling fares on the time column.
type timeSurvey struct {
	span    schema.Interval
	digest  uint64 // equal for two spellings that read every value alike
	misfit  *example
	misfits int64 // counted only in a stream
}

var (
	digestSeed = maphash.MakeSeed()
	noTimes    = timeSurvey{span: schema.Interval{Start: schema.MaxTime, End: schema.MinTime}}
)

func (t *timeSurvey) merge(other timeSurvey) {
	t.span = schema.Interval{Start: min(t.span.Start, other.span.Start), End: max(t.span.End, other.span.End)}
	t.digest += other.digest
	t.misfits += other.misfits
	t.misfit = earlier(t.misfit, other.misfit)
}

// surveyTimes looks at the time column of a batch, which comes first.
func surveyTimes(rows *input.Rows, spellings []*spelling, isStream bool) []timeSurvey {
	surveys := make([]timeSurvey, len(spellings))
	values, texts := rows.Batch.Columns[0], &vector.Vector{}
	if values.Type == schema.Timestamp {
		lo, hi := vector.MinMax(values.Longs)
		survey := timeSurvey{span: schema.Interval{Start: lo, End: hi + 1}}
		if row := slices.Index(values.Nulls, true); row >= 0 {
			survey.misfit = exampleOf(rows, values, row)
		}
		vector.Fill(surveys, survey)
		return surveys
	}
	vector.Cast(values, schema.String, texts)
	var data string
	if texts.Dict != nil {
		data = string(texts.Dict.Data) // one conversion, not one a row
	}
	for i, spelling := range spellings {
		survey := noTimes
		for row, code := range texts.Codes {
			millis, ok := int64(0), !texts.IsNull(row)
			if ok {
				millis, ok = spelling.read(data[texts.Dict.Offsets[code]:texts.Dict.Offsets[code+1]])
			}
			if !ok && isStream {
				survey.merge(timeSurvey{span: noTimes.span, misfit: exampleOf(rows, texts, row), misfits: 1})
				continue
			} else if !ok {
				survey.misfit = exampleOf(rows, texts, row)
				break
			}
			survey.merge(timeSurvey{
				span:   schema.Interval{Start: millis, End: millis + 1},
				digest: maphash.Comparable(digestSeed, [2]int64{int64(row), millis}),
			})
		}
		surveys[i] = survey
	}
	return surveys
}

// survey is what a whole file holds.
type survey struct {
	rows    int64
	columns map[string]*columnSurvey
	times   []timeSurvey // by spelling

	firstRow     *example
	severalLines *example // the first value with a line break, if the quotes around it may be stray
}

// surveyFile reads every row, and fails on one that is unreadable.
func surveyFile(ctx context.Context, f *file, times *timeColumn, exclude []string, report *reporter) (*survey, error) {
	s := &survey{columns: map[string]*columnSurvey{}, times: make([]timeSurvey, len(times.spellings))}
	vector.Fill(s.times, noTimes)
	env := input.Env{Workers: cmp.Or(f.workers, cores.Count()), BytesRead: new(atomic.Int64)}
	defer report.track("Checking "+f.name, env.BytesRead, f.size)()

	var mu sync.Mutex
	request := input.Request{Fields: []input.Field{{Name: times.name, Hint: schema.String}}, All: true, AllStructured: true, Except: exclude}
	if mayBeUnquoted(f.format) {
		request.Except = nil // a stray quote may be in any column
	}
	return s, f.read(ctx, env, request, func(rows *input.Rows) error {
		if len(rows.Bad) > 0 {
			return rows.Bad[0]
		}
		times := surveyTimes(rows, times.spellings, f.topic != nil)
		columns := make([]*columnSurvey, len(rows.Names))
		for i := 1; i < len(columns); i++ {
			if !slices.Contains(exclude, rows.Names[i]) {
				columns[i] = surveyColumn(rows, i, f.format.Type)
			}
		}
		var severalLines *example
		if mayBeUnquoted(f.format) {
			severalLines = firstOfSeveralLines(rows)
		}
		mu.Lock()
		defer mu.Unlock()
		if s.rows += int64(rows.Batch.Rows); rows.Batch.Rows > 0 {
			s.firstRow = earlier(s.firstRow, &example{order: order{ordinal: rows.Ordinal}, place: rows.Place(0)})
		}
		s.severalLines = earlier(s.severalLines, severalLines)
		for i := range times {
			s.times[i].merge(times[i])
		}
		for i := 1; i < len(columns); i++ {
			if known := s.columns[rows.Names[i]]; known != nil {
				known.merge(columns[i])
			} else if columns[i] != nil {
				s.columns[rows.Names[i]] = columns[i]
			}
		}
		if len(s.columns) > input.MaxColumns {
			return fault.New(fault.Limit, "%s has more than %d columns", f.name, input.MaxColumns)
		}
		return nil
	})
}
