package schema

import (
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"time"
)

func zoneOf(t testing.TB, name string) *time.Location {
	t.Helper()
	zone, err := LoadZone(name)
	if err != nil {
		t.Fatal(err)
	}
	return zone
}

func timeOf(t testing.TB, text string) int64 {
	t.Helper()
	millis, err := ParseTime(text, time.UTC)
	if err != nil {
		t.Fatal(err)
	}
	return millis
}

func TestParseTime(t *testing.T) {
	f := func(text, zone, want string) {
		t.Helper()
		millis, err := ParseTime(text, zoneOf(t, zone))
		if got := FormatTime(millis, time.UTC); err != nil || got != want {
			t.Errorf("%q in %s: got %s, %v; want %s", text, zone, got, err, want)
		}
	}
	f("2015-09-12T00:46:58.771Z", "Asia/Tokyo", "2015-09-12T00:46:58.771Z")
	f("2015", "UTC", "2015-01-01T00:00:00.000Z")
	f("2015-9", "UTC", "2015-09-01T00:00:00.000Z")
	f("2015-09-12T", "UTC", "2015-09-12T00:00:00.000Z")
	f("2015-09-12T07Z", "UTC", "2015-09-12T07:00:00.000Z")
	f("2015-09-12T07.5", "UTC", "2015-09-12T07:30:00.000Z")
	f("2015-09-12 01:02:03.999999999999", "UTC", "2015-09-12T01:02:03.999Z")
	f("2015-09-12 01:02:03,5 UTC", "+08:00", "2015-09-12T01:02:03.500Z")
	f("2015-09-12T01:02-0730", "UTC", "2015-09-12T08:32:00.000Z")
	f("2015-09-12T01+02", "UTC", "2015-09-11T23:00:00.000Z")
	f("20150912", "UTC", "2015-09-12T00:00:00.000Z")
	f("20150912T010203Z", "UTC", "2015-09-12T01:02:03.000Z")
	f("2016-366", "UTC", "2016-12-31T00:00:00.000Z")
	f("2015-W53-7", "UTC", "2016-01-03T00:00:00.000Z")
	f("-5000", "UTC", "-5000-01-01T00:00:00.000Z")
	f("0024-01-15", "UTC", "0024-01-15T00:00:00.000Z")
	f("100000", "UTC", "100000-01-01T00:00:00.000Z")
	f("0", "UTC", "0000-01-01T00:00:00.000Z")
	f("+12345-06-07", "UTC", "12345-06-07T00:00:00.000Z")
	f("2015-09-12", "America/Los_Angeles", "2015-09-12T07:00:00.000Z")
	f("2021-03-14T02:30", "America/New_York", "2021-03-14T07:30:00.000Z") // skipped
	f("2021-03-28T02:30", "Europe/Berlin", "2021-03-28T01:30:00.000Z")    // skipped
	f("2021-11-07T01:30", "America/New_York", "2021-11-07T05:30:00.000Z") // repeated
	f("2021-10-31T02:30", "Europe/Berlin", "2021-10-31T00:30:00.000Z")    // repeated

	for _, text := range []string{
		"", "-", "T", "x", "2015-", "2015-13", "2015-09-", "2015-02-29", "2015-366", "2014-W53", "2015-W01-8", "2015-09-123",
		"2015-09-12T24", "2015-09-12T01:", "2015-09-12T01:60", "2015-09-12T01:02:60", "2015-09-12T01:02:03.", "2015-09-12T01+24",
		"2015-09-12T01+1", "2015-09-12T01Zx", "1442016000000", "999999999", "146140482-04-24T15:36:27.904Z",
		"24-01-15", "02-05-24 10:00:00", "1-12-24", "24-01", "240102", "202405",
	} {
		if millis, err := ParseTime(text, time.UTC); err == nil {
			t.Errorf("%q was read as %s", text, FormatTime(millis, nil))
		}
	}
}

func TestTimesAgreeWithTheStandardLibrary(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	zones := []*time.Location{time.UTC, zoneOf(t, "America/St_Johns"), zoneOf(t, "Pacific/Apia"), zoneOf(t, "-03:30")}
	for range 20000 {
		millis, zone := (random.Int64N(MaxTime)-MaxTime/2)>>random.IntN(30), zones[random.IntN(len(zones))]
		want := time.UnixMilli(millis).In(zone)
		c, _ := CivilAt(millis, zone)
		year, week := c.ISOWeek()
		wantYear, wantWeek := want.ISOWeek()
		if c != (Civil{want.Year(), int(want.Month()), want.Day(), want.Hour(), want.Minute(), want.Second(), want.Nanosecond() / 1e6}) ||
			c.YearDay() != want.YearDay() || c.Weekday()%7 != int(want.Weekday()) || year != wantYear || week != wantWeek {
			t.Fatalf("%v: got %+v", want, c)
		}
		if text := FormatTime(millis, zone); timeOf(t, text) != millis {
			t.Fatalf("%d printed as %s, which reads as %d", millis, text, timeOf(t, text))
		}
	}
	if got, want := FormatTime(math.MaxInt64, zones[2]), "292278994-08-17T20:12:55.807+13:00"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestParseInterval(t *testing.T) {
	f := func(text, want string) {
		t.Helper()
		var interval Interval
		err := interval.UnmarshalText([]byte(text))
		if err == nil && interval.String() != want || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %s, %v; want %s", text, interval, err, want)
		}
	}
	f("1000/3000", "1000-01-01T00:00:00.000Z/3000-01-01T00:00:00.000Z")
	f("-5000/5000", "-5000-01-01T00:00:00.000Z/5000-01-01T00:00:00.000Z")
	f("2015-09-12T00Z/P1D", "2015-09-12T00:00:00.000Z/2015-09-13T00:00:00.000Z")
	f("P1M/2015-03-31", "2015-02-28T00:00:00.000Z/2015-03-31T00:00:00.000Z")
	f("2015/2015", "2015-01-01T00:00:00.000Z/2015-01-01T00:00:00.000Z")
	f("2015", "with a / between them")
	f("2016/2015", "ends before it starts")
	f("P1D/P1D", "is not an ISO 8601 time")
	f("2015/P999999999999Y", "outside the range of times")

	const eternity = "-146136543-09-08T08:23:32.096Z/146140482-04-24T15:36:27.903Z"
	if got, err := ParseInterval(eternity, nil); err != nil || got != Eternity || Eternity.String() != eternity {
		t.Errorf("Eternity prints as %s and reads as %s, %v", Eternity, got, err)
	}
}

func TestPeriods(t *testing.T) {
	f := func(start, zoneName, text string, times int64, want string) {
		t.Helper()
		period, err := ParsePeriod(text)
		if err != nil {
			t.Fatal(err)
		}
		zone := zoneOf(t, zoneName)
		millis, err := period.AddTo(timeOf(t, start), times, zone)
		if got := FormatTime(millis, zone); err != nil || got != want {
			t.Errorf("%s + %d*%s: got %s, %v; want %s", start, times, text, got, err, want)
		}
	}
	f("2016-01-31", "UTC", "P1M", 1, "2016-02-29T00:00:00.000Z")
	f("2016-01-31", "UTC", "P1M", 2, "2016-03-31T00:00:00.000Z")
	f("2016-01-01", "UTC", "p1y2m3w4dt5h6m7.08s", 1, "2017-03-26T05:06:07.080Z")
	f("2016-01-01", "UTC", "PT-0.5S", 1, "2015-12-31T23:59:59.500Z")
	f("2016-01-01", "UTC", "-P1D", -2, "2016-01-03T00:00:00.000Z")
	f("2021-03-13T12:00-05", "America/New_York", "P1D", 1, "2021-03-14T12:00:00.000-04:00")
	f("2021-03-13T12:00-05", "America/New_York", "PT24H", 1, "2021-03-14T13:00:00.000-04:00")
	f("2021-11-07T01:30-05", "America/New_York", "P1D", 0, "2021-11-07T01:30:00.000-05:00")

	for _, text := range []string{"", "P", "PT", "1D", "P1", "PD", "P1H", "PT1D", "P1D1Y", "P1D1D", "P1.5D", "PT1.S", "P1DT1HT1M", "P99999999999999999999D"} {
		if period, err := ParsePeriod(text); err == nil {
			t.Errorf("%q was read as %s", text, period)
		}
	}
	for _, times := range []int64{math.MinInt64, math.MaxInt64, 1 << 40} {
		if millis, err := (Period{Days: 1}).AddTo(0, times, nil); err == nil {
			t.Errorf("%d days gave %d", times, millis)
		}
	}
}

func TestLoadZoneRefusesWhatDependsOnTheHost(t *testing.T) {
	for _, name := range []string{"", "Local", "localtime", "posixrules", "America", "America//New_York", "../UTC", "+25:00", "Mars/Olympus"} {
		if zone, err := LoadZone(name); err == nil {
			t.Errorf("%q was read as %s", name, zone)
		}
	}
}

func TestValidateName(t *testing.T) {
	for _, name := range []string{"wikipedia", "my table", "Продажи", "index_2015-09-12T00:00:00.000Z", "a..b"} {
		if err := ValidateName("datasource", name); err != nil {
			t.Error(err)
		}
	}
	for _, name := range []string{"", "..", ".hidden", "a/b", `a\b`, "a\nb", "a\x00", "a\u2028", "\xff", strings.Repeat("x", MaxNameBytes+1)} {
		if ValidateName("datasource", name) == nil {
			t.Errorf("%q passed", name)
		}
	}
}

func TestTimesDoNotAllocate(t *testing.T) {
	zone, buffer := zoneOf(t, "Europe/Berlin"), make([]byte, 0, 64)
	allocations := testing.AllocsPerRun(10, func() {
		text := AppendTime(buffer, 1442018818771, zone)
		if millis, _ := ParseTime(string(text), zone); millis != 1442018818771 {
			t.Fatalf("%s was read as %d", text, millis)
		}
	})
	if allocations != 0 {
		t.Errorf("%v allocations", allocations)
	}
}

func FuzzParseInterval(f *testing.F) {
	for _, seed := range []string{Eternity.String(), "2015-W01-1T01:02:03.4+05:30/P1Y2M3W4DT5H6M7.8S", "PT1H/20150912 0102"} {
		f.Add(seed)
	}
	zone := zoneOf(f, "America/Sao_Paulo")
	f.Fuzz(func(t *testing.T, text string) {
		interval, err := ParseInterval(text, zone)
		if err != nil {
			return
		}
		if again, err := ParseInterval(interval.String(), zone); err != nil || again != interval || !Eternity.Covers(interval) {
			t.Fatalf("%q gave %s, which reads as %s, %v", text, interval, again, err)
		}
	})
}

func BenchmarkParseTime(b *testing.B) {
	for b.Loop() {
		TryParseTime("2015-09-12T00:46:58.771Z", time.UTC)
	}
}

func BenchmarkAppendTime(b *testing.B) {
	var buffer []byte
	for b.Loop() {
		buffer = AppendTime(buffer[:0], 1442018818771, time.UTC)
	}
}
