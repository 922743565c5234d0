package indexing

import (
	"bytes"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/ovate/ovate/internal/schema"
	"github.com/ovate/ovate/internal/task"
	"github.com/ovate/ovate/internal/vector"
)

// noTime stands for a value that is not a time. It lies outside schema.Eternity.
const noTime = math.MinInt64

// countsUnits reports whether a format writes a time as a number of units since 1970.
func countsUnits(spec task.Timestamp) bool { return spec.Pattern == nil && spec.Format != task.ISOTime }

func timeHint(spec task.Timestamp) schema.Type {
	switch {
	case spec.Format == task.RubyTime:
		return schema.Double
	case spec.Format != task.AutoTime && countsUnits(spec):
		return schema.Long
	case spec.Format == task.AutoTime:
		return schema.Null
	}
	return schema.String
}

// timeParser reads the timestamp field. It is for one goroutine.
type timeParser struct {
	spec  task.Timestamp
	text  vector.Vector
	times vector.Vector
}

// parse returns each record's time, and rejects the records that have none.
func (p *timeParser) parse(field *vector.Vector, verdicts *verdicts) *vector.Vector {
	p.times.Reset(schema.Timestamp, field.Len())
	times := p.times.Longs
	switch {
	case field.Type == schema.Null:
	case field.Type == schema.Timestamp: // the input knows its own unit
		copy(times, field.Longs)
	case field.Type.IsInteger() && countsUnits(p.spec):
		for row, n := range field.Longs {
			times[row] = p.fromLong(n)
		}
	case field.Type.IsFloating() && countsUnits(p.spec):
		for row, x := range field.Doubles {
			times[row] = p.fromDouble(x)
		}
	default:
		vector.Cast(field, schema.String, &p.text)
		p.fromTexts(&p.text, times)
	}
	lo, hi := vector.MinMax(times)
	if field.Nulls != nil || lo < schema.MinTime || hi >= schema.MaxTime {
		p.settle(field, times, verdicts)
	}
	if p.spec.Assumed && (lo < schema.UsualMillis.Start || hi >= schema.UsualMillis.End) {
		p.rejectOtherUnits(field, times, verdicts)
	}
	return &p.times
}

// rejectOtherUnits rejects the records whose number would put them decades from their real time.
func (p *timeParser) rejectOtherUnits(field *vector.Vector, times []int64, verdicts *verdicts) {
	for row, t := range times {
		other, found := schema.LookalikeOf(t)
		if !found {
			continue
		}
		if field.Type.IsInteger() || field.Type.IsFloating() || isNumber(bytes.TrimSpace(p.text.Text(row))) {
			verdicts.reject(row, p.spec.Column, func() string {
				return fmt.Sprintf("%s looks like %s; that needs a schema whose timestampSpec has the format %q", describeValue(field, row), other.Name, other.Format)
			})
		}
	}
}

// settle deals with the records whose time is missing or wrong.
func (p *timeParser) settle(field *vector.Vector, times []int64, verdicts *verdicts) {
	for row, t := range times {
		switch missing := field.IsNull(row); {
		case missing && p.spec.Missing != nil:
			times[row] = *p.spec.Missing
		case missing || !schema.Eternity.Contains(t):
			times[row] = 0
			verdicts.reject(row, p.spec.Column, func() string {
				if missing {
					return "the timestamp is missing, and timestampSpec has no missingValue"
				}
				return fmt.Sprintf("%s is not a timestamp in the format %q", describeValue(field, row), p.spec.Format)
			})
		}
	}
}

func (p *timeParser) fromLong(n int64) int64 {
	switch p.spec.Format {
	case task.PosixTime, task.RubyTime:
		if n < schema.MinTime/1000 || n > schema.MaxTime/1000 {
			return noTime
		}
		return n * 1000
	case task.MicroTime: // rounded down, so that an instant before 1970 stays in its own millisecond
		return schema.FloorDiv(n, 1e3)
	case task.NanoTime:
		return schema.FloorDiv(n, 1e6)
	default:
		return n
	}
}

func (p *timeParser) fromDouble(x float64) int64 {
	if p.spec.Format != task.RubyTime {
		if x = math.Floor(x); vector.FitsLong(x) {
			return p.fromLong(int64(x))
		}
		return noTime
	}
	// Going by way of whole microseconds keeps 1.001 from becoming 1000.9999 ms.
	if micros := math.Round(x * 1e6); vector.FitsLong(micros) {
		return schema.FloorDiv(int64(micros), 1e3)
	}
	return noTime
}

// fromTexts parses a run of equal texts once: neighbouring records often share their time.
func (p *timeParser) fromTexts(texts *vector.Vector, times []int64) {
	var last []byte
	millis := int64(noTime)
	for row := range times {
		if texts.IsNull(row) {
			times[row] = noTime
			continue
		}
		if text := texts.Text(row); !bytes.Equal(text, last) {
			last, millis = text, p.fromText(bytes.TrimSpace(text))
		}
		times[row] = millis
	}
}

// ReadTime reads a time from text as a task does.
func ReadTime(spec task.Timestamp, text []byte) (millis int64, ok bool) {
	millis = (&timeParser{spec: spec}).fromText(text)
	return millis, schema.Eternity.Contains(millis)
}

func (p *timeParser) fromText(text []byte) int64 {
	var millis int64
	var err error
	switch format := p.spec.Format; {
	case len(text) == 0:
		return noTime
	case p.spec.Pattern != nil:
		millis, err = p.spec.Pattern.Parse(string(text), time.UTC)
	case format == task.ISOTime || format == task.AutoTime && !isNumber(text):
		millis, err = parseISO(string(text))
	default:
		return p.fromNumber(text)
	}
	if err != nil {
		return noTime
	}
	return millis
}

func (p *timeParser) fromNumber(text []byte) int64 {
	if p.spec.Format != task.RubyTime {
		if n, ok := vector.ParseLong(text); ok {
			return p.fromLong(n)
		}
	} else if x, ok := vector.ParseDouble(text); ok {
		return p.fromDouble(x)
	}
	return noTime
}

func isNumber(text []byte) bool {
	for _, b := range bytes.TrimPrefix(text, []byte("-")) {
		if b < '0' || b > '9' {
			return false
		}
	}
	return true
}

// parseISO also takes a zone's name after a space, as in "2024-05-01 12:00:00 UTC".
func parseISO(text string) (int64, error) {
	millis, err := schema.ParseTime(text, time.UTC)
	space := strings.LastIndexByte(text, ' ')
	if err == nil || space < 0 {
		return millis, err
	}
	zone, err := schema.LoadZone(text[space+1:])
	if err != nil {
		return 0, err
	}
	return schema.ParseTime(text[:space], zone)
}
