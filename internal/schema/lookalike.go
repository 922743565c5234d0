package schema

// UsualMillis holds the times, from February 1970 to the year 2572, that have no Lookalike.
var UsualMillis = Interval{Start: 4e9, End: 1900_00_00_00_00_00}

// Lookalike is another way to write a time as a number.
type Lookalike struct {
	Name   string
	Format string // as a timestampSpec names it
}

// LookalikeOf returns what a number is far more likely to be than milliseconds since 1970. Taken as
// those it would be decades out, so rows would be filed wrongly and a DELETE would take them all.
func LookalikeOf(n int64) (_ Lookalike, found bool) {
	switch {
	case 1e9 <= n && n < 4e9: // the years 2001 to 2096
		return Lookalike{"seconds since 1970", "ruby"}, true
	case 1e15 <= n && n < 1e18:
		return Lookalike{"microseconds since 1970", "micro"}, true
	case 1e18 <= n && n < 4e18: // MaxTime, which stands for no bound, is later
		return Lookalike{"nanoseconds since 1970", "nano"}, true
	case spellsTime(n, 0):
		return Lookalike{"a date", "yyyyMMdd"}, true
	case spellsTime(n/1e6, n%1e6):
		return Lookalike{"a date and time", "yyyyMMddHHmmss"}, true
	}
	return Lookalike{}, false
}

// spellsTime reports whether two numbers are the digits of a day from 1900 to 2099 and of a time in it.
func spellsTime(date, clock int64) bool {
	return 1900_00_00 <= date && date < 2100_00_00 && Civil{
		Year: int(date / 1e4), Month: int(date / 100 % 100), Day: int(date % 100),
		Hour: int(clock / 1e4), Minute: int(clock / 100 % 100), Second: int(clock % 100),
	}.valid()
}

// SpellsUnusualDate reports whether a number has the digits of yyyyMM, yyMMdd or yyyyMMddHHmm. Rows
// may well have such milliseconds, so this is only for what someone has typed.
func SpellsUnusualDate(n int64) bool {
	return 1e4 < n && n < 1e6 && (spellsTime(n*100+1, 0) || spellsTime(2000_00_00+n, 0)) || spellsTime(n/1e4, n%1e4*100)
}
