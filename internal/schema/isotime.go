package schema

import (
	"strconv"
	"strings"
	"time"

	"github.com/ovate/ovate/internal/fault"
)

// ParseTime reads an ISO 8601 time. Any tail of the fields may be missing, as in "2015-09" or
// "2015-09-12T00Z", the year may be signed or long but not abbreviated, and a space may stand for
// the T. A time without an offset is read in zone. Digits past the millisecond are dropped.
func ParseTime(text string, zone *time.Location) (int64, error) {
	millis, ok := TryParseTime(text, zone)
	if !ok {
		return 0, fault.New(fault.Invalid, "%s is not an ISO 8601 time such as 2015-09-12T00:46:58.771Z", Quote(text))
	}
	return millis, nil
}

// ParseTimeOrMillis reads text that stands for a time in a statement. A whole number is
// milliseconds, unless it is a year of four digits or a date of eight. One that only looks like a
// date is refused, since as a time in 1970 it would match silently. The rest is for ParseTime.
func ParseTimeOrMillis(text string, zone *time.Location) (int64, error) {
	text = strings.TrimSpace(text)
	if strings.ContainsAny(text[min(1, len(text)):], "-:") { // spares the usual times an error's allocation
		return ParseTime(text, zone)
	}
	number, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		return ParseTime(text, zone)
	}
	if unsigned := text[0] >= '0'; unsigned && (len(text) == len("2015") || len(text) == len("20150912")) {
		if millis, ok := TryParseTime(text, zone); ok {
			return millis, nil
		}
	}
	if (len(text) == len("201509") || len(text) == len("20150931")) && (text[:2] == "19" || text[:2] == "20") {
		return 0, fault.New(fault.Invalid, "%s looks like a date, but is not one; write a time such as 2015-09-12", Quote(text))
	}
	return number, nil
}

// TryParseTime is ParseTime for callers to whom failure is no error. It never allocates.
func TryParseTime(text string, zone *time.Location) (int64, bool) {
	s := scanner{text: text}
	var c Civil
	if !s.date(&c) {
		return 0, false
	}
	if s.skip('T') || s.skip(' ') || s.skip('t') {
		if s.atDigit() && !s.clock(&c) {
			return 0, false
		}
		s.skip(' ')
	}
	switch s.rest() {
	case "":
		return c.In(zone)
	case "Z", "UTC", "GMT":
		return c.AtOffset(0)
	}
	offset, rest, ok := CutOffset(s.rest())
	if !ok || rest != "" {
		return 0, false
	}
	return c.AtOffset(offset)
}

// scanner reads a text from left to right.
type scanner struct {
	text string
	at   int
}

func (s *scanner) rest() string { return s.text[s.at:] }

func (s *scanner) atDigit() bool { return s.at < len(s.text) && s.text[s.at]-'0' <= 9 }

// skip passes over the next byte if it is b.
func (s *scanner) skip(b byte) bool {
	if s.at < len(s.text) && s.text[s.at] == b {
		s.at++
		return true
	}
	return false
}

// number reads up to limit digits.
func (s *scanner) number(limit int) (value, digits int) {
	text, at := s.text, s.at
	for end := min(len(text), at+limit); at < end && text[at]-'0' <= 9; at++ {
		value = value*10 + int(text[at]-'0')
	}
	digits, s.at = at-s.at, at
	return value, digits
}

// fraction reads the digits after a decimal mark as that share of unit, rounded down.
func (s *scanner) fraction(unit int64) (millis int64, ok bool) {
	value, digits := s.number(9)
	for range 9 - digits {
		value *= 10
	}
	for s.atDigit() {
		s.at++
	}
	return int64(value) * unit / 1e9, digits > 0
}

// date reads a calendar, ordinal or week date.
func (s *scanner) date(c *Civil) bool {
	negative := s.skip('-')
	signed := negative || s.skip('+')
	year, digits := s.number(9)
	if negative {
		year = -year
	}
	c.Year, c.Month, c.Day = year, 1, 1
	if digits == 0 {
		return false
	}
	if !s.skip('-') {
		if digits == 8 && !signed {
			c.Year, c.Month, c.Day = year/10000, year/100%100, year%100
		}
		return signed || digits != len("240102") || !SpellsUnusualDate(int64(year)) // nobody means that year
	}
	if digits <= 2 && !signed { // 02-05-24 is some day of this century, and nothing says which
		return false
	}
	if s.skip('W') {
		week, _ := s.number(2)
		weekday := 1
		if s.skip('-') {
			weekday, _ = s.number(1)
		}
		return c.SetISOWeek(year, week, weekday)
	}
	if c.Month, digits = s.number(3); digits == 3 {
		return c.SetYearDay(year, c.Month)
	}
	if s.skip('-') {
		c.Day, _ = s.number(2)
	}
	return true
}

// clock reads a time of day, with or without colons. Its last field may have a fraction.
func (s *scanner) clock(c *Civil) bool {
	unit, digits := hourMillis, 0
	c.Hour, _ = s.number(2)
	if s.skip(':') || s.atDigit() {
		unit = minuteMillis
		if c.Minute, digits = s.number(2); digits == 0 {
			return false
		}
		if s.skip(':') || s.atDigit() {
			unit = secondMillis
			if c.Second, digits = s.number(2); digits == 0 {
				return false
			}
		}
	}
	if !s.skip('.') && !s.skip(',') {
		return true
	}
	millis, ok := s.fraction(unit)
	c.Minute += int(millis / minuteMillis)
	c.Second += int(millis / secondMillis % 60)
	c.Millis = int(millis % secondMillis)
	return ok
}

// AppendTime appends a time as Druid prints one: 2015-09-12T00:46:58.771Z, with the zone's
// offset in place of the Z unless that is zero.
func AppendTime(dst []byte, millis int64, zone *time.Location) []byte {
	c, offset := CivilAt(millis, zone)
	tens := func(n int) byte { return '0' + byte(uint(n)/10%10) }
	ones := func(n int) byte { return '0' + byte(uint(n)%10) }
	dst = append(AppendPadded(dst, c.Year, 4),
		'-', tens(c.Month), ones(c.Month), '-', tens(c.Day), ones(c.Day),
		'T', tens(c.Hour), ones(c.Hour), ':', tens(c.Minute), ones(c.Minute), ':', tens(c.Second), ones(c.Second),
		'.', ones(c.Millis/100), tens(c.Millis), ones(c.Millis))
	if offset == 0 {
		return append(dst, 'Z')
	}
	return AppendOffset(dst, offset, true)
}

// FormatTime returns what AppendTime appends.
func FormatTime(millis int64, zone *time.Location) string {
	var buffer [40]byte
	return string(AppendTime(buffer[:0], millis, zone))
}

// AppendPadded appends a number, with zeros in front to give it at least width digits.
func AppendPadded(dst []byte, n, width int) []byte {
	if n < 0 {
		dst, n = append(dst, '-'), -n
	}
	for rest := n / 10; rest > 0; rest /= 10 {
		width--
	}
	for ; width > 1; width-- {
		dst = append(dst, '0')
	}
	return strconv.AppendInt(dst, int64(n), 10)
}

// ParseInterval reads an ISO 8601 interval: start/end, start/period or period/end.
func ParseInterval(text string, zone *time.Location) (Interval, error) {
	interval, err := parseInterval(text, zone)
	if err != nil {
		return Interval{}, fault.New(fault.Invalid, "interval %s: %w", Quote(text), err)
	}
	return interval, nil
}

func parseInterval(text string, zone *time.Location) (i Interval, err error) {
	start, end, found := strings.Cut(text, "/")
	start, end = strings.TrimSpace(start), strings.TrimSpace(end)
	isPeriod := func(text string) bool { return strings.HasPrefix(text, "P") || strings.HasPrefix(text, "p") }
	switch {
	case !found:
		return i, fault.New(fault.Invalid, "it must be two times, or a time and a period, with a / between them")
	case isPeriod(start):
		if i.End, err = ParseTime(end, zone); err == nil {
			i.Start, err = addPeriodText(i.End, start, -1, zone)
		}
	case isPeriod(end):
		if i.Start, err = ParseTime(start, zone); err == nil {
			i.End, err = addPeriodText(i.Start, end, 1, zone)
		}
	default:
		if i.Start, err = ParseTime(start, zone); err == nil {
			i.End, err = ParseTime(end, zone)
		}
	}
	if err == nil && i.End < i.Start {
		err = fault.New(fault.Invalid, "it ends before it starts")
	}
	return i, err
}

func addPeriodText(millis int64, text string, times int64, zone *time.Location) (int64, error) {
	period, err := ParsePeriod(text)
	if err != nil {
		return 0, err
	}
	return period.AddTo(millis, times, zone)
}

// String returns the interval as start/end, in UTC.
func (i Interval) String() string {
	return FormatTime(i.Start, time.UTC) + "/" + FormatTime(i.End, time.UTC)
}

// MarshalText gives what String does.
func (i Interval) MarshalText() ([]byte, error) { return []byte(i.String()), nil }

// UnmarshalText is ParseInterval in UTC.
func (i *Interval) UnmarshalText(text []byte) (err error) {
	*i, err = ParseInterval(string(text), time.UTC)
	return err
}
