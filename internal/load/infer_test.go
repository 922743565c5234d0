package load

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// findings returns what Check says of some files, which are named 1, 2 and so on, and then its error.
func findings(t testing.TB, options Options, contents ...string) string {
	t.Helper()
	dir := t.TempDir()
	for i, content := range contents {
		options.Paths = append(options.Paths, filepath.Join(dir, fmt.Sprint(i+1)))
		if err := os.WriteFile(options.Paths[i], []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	var said strings.Builder
	if err := Check(t.Context(), options, &said, io.Discard); err != nil {
		fmt.Fprint(&said, "error: ", err)
	}
	return strings.ReplaceAll(said.String(), dir+string(filepath.Separator), "")
}

// checker returns a check that the findings of a file include some texts, and an error only if they do.
func checker(t *testing.T, options Options) func(content string, want ...string) {
	return func(content string, want ...string) {
		t.Helper()
		got := findings(t, options, strings.Split(content, "\f")...) // a form feed starts another file
		ok := strings.Contains(got, "error: ") == strings.Contains(strings.Join(want, ""), "error: ")
		for _, text := range want {
			ok = ok && strings.Contains(got, text)
		}
		if !ok {
			t.Errorf("%.300q gives\n%s\nwant %q", content, got, want)
		}
	}
}

// column returns a file of times and a column v.
func column(delimiter string, values ...string) string {
	file := "time" + delimiter + "v\n"
	for _, value := range values {
		file += "2024-01-01" + delimiter + `"` + value + "\"\n"
	}
	return file
}

func TestColumnTypes(t *testing.T) {
	f := checker(t, Options{})
	for want, columns := range map[string][][]string{
		"v BIGINT": {{"1", "", "-9223372036854775808"}, {"1", "−3", "3-", "(3)", " 4 ", "５"}, {"1,234,567"}},
		"v DOUBLE": {{"1", "2.5"}, {"1.234"}, {"1e3", "NaN", "-inf"}, {"1,200", "0.5"}, {"0.30000000000000004"}},
		"v VARCHAR": {
			{""}, {"1", "007"}, {"+4917012345"}, {"9223372036854775808"}, {"9007199254740993", "0.5"}, {"9007199254740993.0"},
			{"0.123456789012345678901"}, {"1e999"}, {"1e-999"}, {"(1)", "(2)"}, {"555 123 456"}, {"1,2", "1,2,3"}, {"nan"}, {"true"},
		},
	} {
		for _, values := range columns {
			f(column(",", values...), want)
		}
	}
	late := column(",") + strings.Repeat("2024-01-01,1\n", 100_000) + "2024-01-01,n/a\n"
	f(late, "v VARCHAR", `to keep "n/a" (1, line 100002)`)
	f(column(",", "$5"), "v VARCHAR", `to keep "$5"`)
	f(`{"time":"2024-01-01","v":"1"}`, "v VARCHAR", "its numbers are in quotes")
	f(`{"time":"2024-01-01","v":{"a":1},"w":[1,2],"x":[[1]],"y":true}`, "v COMPLEX<json>, w VARCHAR, x COMPLEX<json>, y VARCHAR")
	checker(t, Options{Text: []string{"v"}})(`{"time":"2024-01-01","v":{"a":1}}`, "v VARCHAR")
	f(column(",", "1")+"\f"+column(";", "2,5"), "v DOUBLE")
	checker(t, Options{Text: []string{"v"}})(column(",", "1,5"), "v VARCHAR")
	checker(t, Options{Text: []string{"w"}})(column(",", "1"), `error: --text "w"`)
}

func TestDecimalMarks(t *testing.T) {
	f := checker(t, Options{})
	f(column(";", "1.234", "0,5"), "decimal commas", "v DOUBLE")
	f(column("\t", "12,50"), "decimal commas", "v DOUBLE")
	f(column(";", "1.5"), "v DOUBLE")
	f("time;a;b\n2024-01-01;1.234;0,5\n", "a BIGINT, b DOUBLE")
	f("time;a;b\n2024-01-01;1.5;0,5\n", "a DOUBLE, b VARCHAR", "--decimal comma reads it")
	f(column(";", "1", "1.234"), `error: 1, line 3, column "v": "1.234" may have decimals or a thousands separator`)
	f(column(",", "1,234"), `error: 1, line 2, column "v": "1,234" may have decimals`)
	f(column(",", "1,5"), `error: 1, line 2, column "v": "1,5" may be a number or a list`)
	checker(t, Options{DecimalMark: "."})(column(",", "1,234"), "v BIGINT")
	checker(t, Options{DecimalMark: ","})(column(",", "1,234"), "v DOUBLE")
}

func TestTimeSpellings(t *testing.T) {
	f := checker(t, Options{})
	for _, value := range []string{
		"2024-01-15T14:30:00Z", "2024-01-15 14:30", "2024-01-15T15:30:00+01:00", "2024-01-15 14:30:00 UTC", "20240115T143000Z",
		"2024/1/15 14:30", "15.01.2024 14:30:00", "1/15/24 2:30 PM", "15 January 2024 14:30", "Jan 15, 2024, 2:30 pm",
		"Mon, 15 Jan 2024 14:30:00 GMT", "15/Jan/2024:15:30:00 +0100", "20240115143000",
		"1705329000", "1705329000.0", "1705329000000", "1705329000000000", "1705329000000000000",
	} {
		f("time,v\n\""+value+"\",1\n", "from 2024-01-15T14:30:00.000Z")
	}
	doubtful := "day,v\n" + strings.Repeat("01/02/2024,1\n", 100_000)
	f(doubtful, `error: the times in column "day" can be read in two ways`, `--time-format "d/M/yy"`)
	f(doubtful+"13/02/2024,1\n", "from 2024-02-01")
	f("day,v\n01/02/2024,1\n\fday,v\n02/13/2024,1\n", "from 2024-01-02")
	f("day,v\n01/01/2024,1\n", "from 2024-01-01")
	f("day,v\n13/02/2024,1\n02/13/2024,1\n", `error: 1, line 3, column "day": "02/13/2024" is not a time like the others`)
	f("day,v\n2024-02-28,1\n2024-02-30,1\n", `error: 1, line 3, column "day"`)
	f("day,v\n2024-02-28,1\n,1\n", `error: 1, line 3, column "day": the time is missing`)
	f("time,v\n202401151430,1\n", "error: ", `--time-format "yyyyMMddHHmm" or --time-format "millis"`)
	f("day,v\n45306,1\n", "error: ", "a spreadsheet's serial number")
}

func TestTimeColumn(t *testing.T) {
	f := checker(t, Options{})
	f("born,Event Time\n1990-01-01,2024-01-01\n", `column "Event Time"`, "born VARCHAR")
	f("id,createdAt\n1705329000,1705329000\n", `column "createdAt"`, "id BIGINT")
	f("a,b\n1990-01-01,2024-01-01\n", `error: 1 has several columns of times, "a", "b"`)
	f("id,v\n1705329000,x\n", "error: 1 has no column that looks like times")
	f("time,v\n2024-01-01,1\n\fday,v\n2024-01-01,1\n", `error: 2 lacks the time column "time"`)
	checker(t, Options{TimeColumn: "c"})("a,b\n1,2\n", `error: 1 has no column "c"`, `its columns are "a", "b"`)
	checker(t, Options{TimeColumn: "b"})("__time,b\n1,2024-01-01\n", `error: a column named "__time"`)
}

func TestHeaders(t *testing.T) {
	f := checker(t, Options{})
	f("sep=;\ntime;a\n2024-01-01;x,y,z\n", "1 line skipped", "a VARCHAR")
	f("Report\n\ntime,2023,2024\n2024-01-01,1,2\n", "2 lines skipped", "2023 BIGINT, 2024 BIGINT")
	f("Name:,Sales\nOwner:,Ann\ntime,a,b,c,d\n2024-01-01,1,2,3,4\n2024-01-02,1,2,3,4\n", "2 lines skipped", "2 rows")
	f("time|a\n2024-01-01|1\n", `the delimiter "|"`)
	f("time\ta\n2024-01-01\t\"open\n2024-01-01\tx\n", "TSV, 2 rows")
	f("[time],[a]\n2024-01-01,1\n", "[a] BIGINT")
	f("2024-01-01,x\n2024-01-02,y\n", "error: 1, line 1: this looks like data, not a header")
	f("2024-01-01,x,y\ntime,a,b\n2024-01-02,x,y\n", "error: 1, line 1: this looks like data")
	f("time,a\n2024-01-01,caf\xe9\n", `error: 1, line 2, column "a": the text is not valid UTF-8`)
	f("PK\x03\x04......", "error: 1: the file is cut off")
	f("time,a,A\n2024-01-01,1,2\n\fTIME,A\n2024-01-01,1\n", "a BIGINT, A BIGINT.")
	f("time,a\n2024-01-01,1\n\fTIME,A\n2024-01-01,1\n", `Column "A" goes into "a"`, "TIMESTAMP, a BIGINT.")
	f("time,\x1b[2J\n2024-01-01,1\n", `\x1b[2J BIGINT`)
	checker(t, Options{Delimiter: "\x01"})("time\x01a\n2024-01-01\x011\n", "a BIGINT")
	checker(t, Options{Delimiter: "::"})("time::a\n2024-01-01::1\n", "a BIGINT")
}

func BenchmarkCheck(b *testing.B) {
	var file strings.Builder
	file.WriteString("time,title,plays,seconds\n")
	for i := range 200_000 {
		fmt.Fprintf(&file, "2024-01-15T10:%02d:%02dZ,video %d,%d,%d.25\n", i/60%60, i%60, i%977, i, i%4000)
	}
	b.SetBytes(int64(file.Len()))
	for b.Loop() {
		if err := Check(b.Context(), Options{Paths: []string{"-"}, Stdin: strings.NewReader(file.String())}, io.Discard, io.Discard); err != nil {
			b.Fatal(err)
		}
	}
}

func TestStrayQuotesBetweenTabs(t *testing.T) {
	f := checker(t, Options{})
	const stray = "time\tname\tn\n2024-01-01\t\"open\t1\n2024-01-02\tmid\t2\n2024-01-03\tdisk 5\"\t3\n"
	f(stray, "TSV, 3 rows", "1, line 2: a quote does not enclose a field")
	checker(t, Options{Exclude: []string{"name"}})(stray, "TSV, 3 rows", "TIMESTAMP, n BIGINT.")
	f("time\tname\tn\n2024-01-01\t\"\t1\n2024-01-02\t\"\t2\n", "TSV, 2 rows")
	f("time\tname\tn\n2024-01-01\t\"two\nlines\"\t1\n2024-01-02\t\"a\tb\nc\td\"\t2\n", "TSV, 2 rows")
	f("time\tname\n2024-01-01\t\"two\nlines\tof it\"\n", "TSV, 1 row")

	const last = "time\tname\n2024-01-01\t\"open\n2024-01-02\tdisk 5\"\n"
	f(last, "error: 1, line 2: a quote may open a value of several lines, which gives 1 row, or be part of the text, which gives 2 rows")
	checker(t, Options{Quoting: new(true)})(last, "TSV, 1 row")
	checker(t, Options{Quoting: new(false)})(last, "TSV, 2 rows")
}

func TestHeadersUnderAGivenTimeFormat(t *testing.T) {
	const noHeader = "error: 1, line 1: this looks like data"
	f := checker(t, Options{TimeFormat: "MMM yyyy"})
	f(",city,country\nJan 2024,Oslo,NO\nFeb 2024,Lima,PE\n", "2 rows", "city VARCHAR, country VARCHAR")
	f("Jan 2024,Oslo,5\nFeb 2024,Lima,6\n", noHeader)
	f = checker(t, Options{TimeFormat: "yyyy"})
	f("2023,Oslo\n2024,Lima\n", noHeader)
	checker(t, Options{TimeFormat: "posix"})("1704067200,a\n1704067300,b\n", noHeader)
	checker(t, Options{TimeFormat: "yyyy", TimeColumn: "cohort"})("cohort,2023,2024\n2020,1,2\n", "1 row", "2023 BIGINT")
}

func TestTitlesAsWideAsTheHeader(t *testing.T) {
	f := checker(t, Options{})
	f("Report,Sales\nDate,Amount\n2024-01-01,1\n", "1 line skipped", "1 row", "Amount BIGINT")
	f("# exported\n# by x, y, z\ndate,a,b\n2024-01-01,1,2\n", "2 lines skipped", "a BIGINT, b BIGINT")
	f("Report,2024,Sales\ntime,a,b\n1704067200,1,2\n", "1 line skipped", "a BIGINT, b BIGINT")
	checker(t, Options{TimeColumn: "sold"})("Report,Sales\nSold,Amount\n2024-01-01,1\n", "1 line skipped")
	const advice = "the header was taken from line 1; if that is a title and this line is the header, give --skip-lines 1"
	f("Report,Sales\nSold,Amount\n2024-01-01,1\n", "error: 1, line 2", advice)
	f("Order date,Amount\ndate,EUR\n2024-01-01,1\n", "error: 1, line 2", advice)
}
