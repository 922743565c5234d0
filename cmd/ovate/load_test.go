package main

import (
	"bytes"
	"compress/gzip"
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"
	"github.com/parquet-go/parquet-go"
	"golang.org/x/text/encoding/unicode"

	"github.com/ovate/ovate/cmd/ovate/server"
)

// console runs client commands, in a directory of their own, against a server with a password.
type console struct {
	*testing.T
	stdin string
}

func newConsole(t *testing.T, allowInput ...string) console {
	const password = "open/sesame#1"
	running, err := server.Start(context.Background(), server.Config{
		Data: t.TempDir(), Listen: "127.0.0.1:0", Memory: 1 << 30, AdminPassword: password, AllowInput: allowInput, Log: slog.New(slog.DiscardHandler),
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { running.Close() })
	t.Setenv("OVATE_URL", running.URL())
	t.Setenv(passwordVariable, password)
	t.Chdir(t.TempDir())
	return console{T: t}
}

func (c console) run(args ...string) (stdout, stderr string, err error) {
	var out, messages strings.Builder
	command, err := newParser(&commandLine{}).Parse(args)
	if err == nil {
		command.BindTo(c.Context(), (*context.Context)(nil))
		err = command.Run(streams{strings.NewReader(c.stdin), &out, &messages})
	}
	return out.String(), messages.String(), err
}

func (c console) save(name, content string) string {
	c.Helper()
	if err := os.WriteFile(name, []byte(content), 0o600); err != nil {
		c.Fatal(err)
	}
	return name
}

func (c console) prints(want string, args ...string) {
	c.Helper()
	if got, _, err := c.run(args...); err != nil || got != want {
		c.Errorf("%q prints\n%s\nand gives %v; want\n%s", args, got, err, want)
	}
}

func (c console) fails(want string, args ...string) {
	c.Helper()
	if _, _, err := c.run(args...); err == nil || !strings.Contains(err.Error(), want) {
		c.Errorf("%q gives %v; want %s", args, err, want)
	}
}

// loads expects a load to report its success, and to print nothing as data.
func (c console) loads(datasource string, args ...string) {
	c.Helper()
	out, messages, err := c.run(append([]string{"load", "--datasource", datasource}, args...)...)
	if err != nil || out != "" || !strings.Contains(messages, " into "+datasource) {
		c.Errorf("loading %q prints %q, says %q and gives %v", args, out, messages, err)
	}
}

func (c console) holds(datasource, csv string) {
	c.Helper()
	c.prints(csv, "sql", "--format=csv", fmt.Sprintf(`SELECT * FROM "%s" ORDER BY __time`, datasource))
}

func gzipOf(text string) string {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	fmt.Fprint(w, text)
	w.Close()
	return packed.String()
}

func TestLoadGivesOneTableHoweverItIsSaved(t *testing.T) {
	const (
		clean = "date,city,zip,id,plays,revenue\n" +
			"2024-01-15,Zürich,08001,9007199254740993,1200,1234.5\n" +
			"2024-02-03,\"Paris, TX\",75460,2,,-0.25\n"
		records = `{"date":"2024-01-15","city":"Z\u00fcrich","zip":"08001","id":9007199254740993,"plays":1200,"revenue":1234.5}` + "\n" +
			`{"revenue":-0.25,"date":"2024-02-03","city":"Paris, TX","zip":"75460","id":2}`
		table = "[\n" +
			`{"__time":"2024-01-15T00:00:00.000Z","city":"Zürich","zip":"08001","id":9007199254740993,"plays":1200,"revenue":1234.5},` + "\n" +
			`{"__time":"2024-02-03T00:00:00.000Z","city":"Paris, TX","zip":"75460","id":2,"plays":null,"revenue":-0.25}` + "\n]\n"
	)
	respelt := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(clean) }
	tabs := respelt(`"Paris, TX"`, "Paris, TX", ",", "\t")
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(tabs)
	type row struct {
		Date    time.Time `parquet:"date"`
		City    string    `parquet:"city"`
		Zip     string    `parquet:"zip"`
		ID      int64     `parquet:"id"`
		Plays   *int32    `parquet:"plays"`
		Revenue float64   `parquet:"revenue"`
	}
	var columnar bytes.Buffer
	if err := parquet.Write(&columnar, []row{
		{time.Date(2024, 1, 15, 0, 0, 0, 0, time.UTC), "Zürich", "08001", 1<<53 + 1, new(int32(1200)), 1234.5},
		{time.Date(2024, 2, 3, 0, 0, 0, 0, time.UTC), "Paris, TX", "75460", 2, nil, -0.25},
	}); err != nil {
		t.Fatal(err)
	}

	c := newConsole(t)
	for name, content := range map[string]string{
		"clean.csv":      clean,
		"WINDOWS.CSV":    "\uFEFF" + respelt("\n", "\r\n", ",,", `,"",`),
		"title.csv":      "Sales, by city,,,,,\nExported:,2024-03-01\n\n" + respelt("\n", "\n,,,,,\n\n"),
		"padded.csv":     respelt(`"Paris, TX"`, `"Paris, TX"`, ",", " , "),
		"german.csv":     respelt(`"Paris, TX"`, "Paris, TX", ",", ";", "1200", "1.200", "1234.5", "1.234,5", "0.25", "0,25", "2024-01-15", "15.01.2024", "2024-02-03", "03.02.2024"),
		"accounts.csv":   respelt("1200", `"1,200"`, "1234.5", `"1,234.50"`, "-0.25", "(0.25)", "2024-01-15", "1/15/24", "2024-02-03", "2/3/24"),
		"day-first.csv":  respelt("2024-01-15", "15/01/2024 12:00 AM", "2024-02-03", "03/02/2024 12:00 am"),
		"month-name.csv": respelt("2024-01-15", "15-JAN-2024", "2024-02-03", "3-Feb-2024"),
		"seconds.csv":    respelt("2024-01-15", "1705276800", "2024-02-03", "1706918400"),
		"tabs.csv":       tabs,
		"unicode.txt":    utf16,
		"gzip.csv":       gzipOf(clean),
		"lines.json":     records,
		"lines.zst":      string(zstd.EncodeTo(nil, []byte(records))),
		"pretty.json":    "[\n  " + strings.NewReplacer("\n", ",\n  ", `,"`, ",\n    \"", "{", "{\n    ", "}", "\n  }").Replace(records) + "\n]\n",
		"rows.parquet":   columnar.String(),
	} {
		c.loads(name, c.save(name, content))
		c.prints(table, "sql", "--format=json", `SELECT * FROM "`+name+`" ORDER BY __time`)
	}
}

func TestLoadAppendsAndReplaces(t *testing.T) {
	c := newConsole(t)
	const name, header = "it's", "__time,user,n\n"
	first := c.save("first.csv", "time,user,n\n2020-01-01,ann,1\n")
	c.loads(name, first, c.save("second.json", `{"TIME":"2020-01-02","User":"bob","N":2}`))
	c.stdin = "When;USER;n\n3 Jan 2020;007;\n"
	c.loads(name, "-")
	const three = header + "2020-01-01T00:00:00.000Z,ann,1\n2020-01-02T00:00:00.000Z,bob,2\n2020-01-03T00:00:00.000Z,007,\n"
	c.holds(name, three)

	// None of these changes anything.
	good := "time,user,n\n" + strings.Repeat("2024-01-01,cy,3\n", 5000)
	packed := gzipOf(good)
	for content, want := range map[string]string{
		good + "soon,cy,3\n":          `bad, line 5002, column "time": "soon" is not a time`,
		good + "2024-01-01,\"cy,3\n":  "bad, line 5002: the file ends inside a quoted field",
		packed[:len(packed)-4]:        "bad, line 5002: the file is cut off",
		good + "2024-01-01,\x1b[2J\n": `\x1b[2J`,
	} {
		c.fails(want, "load", "--datasource", name, "--replace", first, c.save("bad", content))
	}
	c.fails("no rows to load", "load", "--datasource", name, "--replace", c.save("empty", "time,n\n"))
	c.fails(`word, line 5002: column "n" is BIGINT in the datasource, and cannot hold "n/a"`, "load", "--datasource", name, c.save("word", good+"2024-01-01,cy,n/a\n"))
	c.fails("absent", "load", "--datasource", name, first, "absent")
	c.fails("--datasource", "load", first)
	c.prints("first.csv: CSV, 1 row.\n"+
		"Time: column \"time\", format \"iso\", from 2020-01-01T00:00:00.000Z to 2020-01-01T00:00:00.000Z.\n"+
		"Columns: __time TIMESTAMP, user VARCHAR, n BIGINT.\n", "load", "--datasource", name, "--replace", "--dry-run", first)
	c.holds(name, three)

	c.loads(name, "--replace", c.save("new.csv", "time,user,n\n2031-05-05,dee,4\n"))
	c.holds(name, header+"2031-05-05T00:00:00.000Z,dee,4\n")
}

func TestLoadFlagsSettleDoubts(t *testing.T) {
	c := newConsole(t)
	file := c.save(filepath.Join(t.TempDir(), "doubt.csv"), "made\tsold\tn\tv\tsecret\n01/02/2024\t03/04/2024\t1,234\t1.10\tx\n")
	args := []string{"load", "--datasource=d", file}
	for _, step := range []struct{ message, flag string }{
		{"choose one with --time-column", "--time-column=SOLD"},
		{"--decimal point or --decimal comma", "--decimal=comma"},
		{`--time-format "d/M/yy" or --time-format "M/d/yy"`, "--time-format=d/M/yy"},
	} {
		c.fails(step.message, append(args, "--text=v")...)
		args = append(args, step.flag)
	}
	c.prints("", append(args, "--text=v", "--exclude=secret", "--delimiter=tab", "--skip-lines=0")...)
	c.holds("d", "__time,made,n,v\n2024-04-03T00:00:00.000Z,01/02/2024,1.234,1.10\n")
}

func TestLoadSpellsBooleansOneWay(t *testing.T) {
	c := newConsole(t)
	const header = `time,"a"")<\",word,kept` + "\n"
	c.loads("b", "--text=kept", c.save("1.csv", header+"2024-01-01,TRUE,True,TRUE\n2024-01-02,False,Blue,FALSE\n2024-01-03,,,\n"))
	c.holds("b", "__"+header+"2024-01-01T00:00:00.000Z,true,True,TRUE\n2024-01-02T00:00:00.000Z,false,Blue,FALSE\n2024-01-03T00:00:00.000Z,,,\n")
}

func TestLoadParquetTimes(t *testing.T) {
	type row struct {
		Time, Ended *time.Time
		Nested      struct{ A int64 }
	}
	c := newConsole(t)
	save := func(rows ...row) string {
		if err := parquet.WriteFile("p", rows); err != nil {
			t.Fatal(err)
		}
		return "p"
	}
	whole := row{Time: new(time.UnixMilli(1000)), Ended: new(time.UnixMilli(2500))}
	c.loads("nested", save(whole))
	c.holds("nested", "__time,Ended,Nested\n1970-01-01T00:00:01.000Z,2500,"+`"{""A"":0}"`+"\n")
	c.fails(`p, row 2, column "Time": the time is missing`, "load", "--datasource=p", "--exclude=Nested", save(whole, row{}))
	c.loads("p", "--exclude=Nested", save(whole))
	c.holds("p", "__time,Ended\n1970-01-01T00:00:01.000Z,2500\n")
}
