package load

import (
	"fmt"
	"hash/maphash"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ovate/ovate/internal/fault"
	"github.com/ovate/ovate/internal/schema"
	"github.com/ovate/ovate/internal/task"
)

// timeReading is a spelling that has read all the values of a TIMESTAMP or DATE column so far.
type timeReading struct {
	*spelling
	digest uint64 // equal for two that read every value alike
}

// scalesToMillis has the end of an expression that turns a count of each unit into milliseconds.
var scalesToMillis = map[task.TimeFormat]string{task.PosixTime: " * 1000", task.MillisTime: "", task.MicroTime: " / 1000", task.NanoTime: " / 1000000"}

// timeReadings returns the known spellings that an expression can read, and the time column's.
func timeReadings(ofTimeColumn *spelling) (readings []timeReading) {
	for _, s := range knownSpellings() {
		switch s := *s; task.TimeFormat(s.format) {
		case task.RubyTime:
		case task.MillisTime: // such a column may hold birthdays, and the year 9999 for never
			s.plausible = years(0, 10000)
			never := years(9999, 10000).Start
			s.onlyIf(func(text string) bool {
				n, err := strconv.ParseInt(text, 10, 64)
				return err == nil && (n == 0 || schema.UsualMillis.Contains(max(n, -n)) || n >= never)
			})
			readings = append(readings, timeReading{spelling: &s})
		case task.MicroTime: // earlier ones are as likely to be such milliseconds
			s.plausible.Start = years(1979, 1980).Start
			readings = append(readings, timeReading{spelling: &s})
		case task.ISOTime: // a zone's name after the time is for the patterns to read
			s.onlyIf(func(text string) bool {
				_, ok := schema.TryParseTime(text, time.UTC)
				return ok
			})
			fallthrough
		default:
			readings = append(readings, timeReading{spelling: &s})
		}
	}
	if !ofTimeColumn.isNumber && !strings.EqualFold(ofTimeColumn.format, string(task.ISOTime)) {
		readings = append(readings, timeReading{spelling: ofTimeColumn})
	}
	return readings
}

// addTime drops the spellings that cannot read a value, and reports whether any is left.
// A file's own type of time comes as milliseconds.
func (c *fit) addTime(text string, isTyped bool) bool {
	kept := c.readings[:0]
	for _, reading := range c.readings {
		millis, ok := reading.read(text)
		if isTyped {
			millis, _ = strconv.ParseInt(text, 10, 64)
			ok = reading.format == string(task.MillisTime)
		}
		if ok && (c.held != schema.Date || millis%(24*time.Hour).Milliseconds() == 0) {
			reading.digest += maphash.Comparable(digestSeed, [2]int64{c.times, millis})
			kept = append(kept, reading)
		}
	}
	c.readings = kept
	c.times++
	return len(kept) > 0
}

// timeExpression takes the first spelling left. If another gives other times, the time column's decides.
func (c *fit) timeExpression(timeFormat string) (string, error) {
	chosen := c.readings[0]
	if other := slices.IndexFunc(c.readings, func(r timeReading) bool { return r.digest != chosen.digest }); other >= 0 {
		alike := slices.IndexFunc(c.readings, func(r timeReading) bool { return r.format == timeFormat })
		if alike < 0 {
			return "", fault.New(fault.Invalid, "column %q is %s in the datasource, and its times can be read as %q or as %q; write them in ISO 8601, or as the time column's are",
				c.name, c.held.SQLName(), chosen.format, c.readings[other].format)
		}
		chosen = c.readings[alike]
	}
	text := "trim(" + unlessEmpty + ")"
	if scale, isCount := scalesToMillis[task.TimeFormat(chosen.format)]; isCount {
		return "cast(" + text + ", 'LONG')" + scale, nil
	}
	if chosen.format == string(task.ISOTime) {
		return "timestamp(" + text + ")", nil
	}
	return fmt.Sprintf("timestamp(%s, '%s')", text, strings.NewReplacer(`\`, `\\`, `'`, `\'`, "%", "%%").Replace(chosen.format)), nil
}
