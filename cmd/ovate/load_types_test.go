package main

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/parquet-go/parquet-go"
)

// query returns what some SQL prints.
func (c console) query(format, sql string) string {
	c.Helper()
	out, _, err := c.run("sql", "--raw", "--format="+format, sql)
	if err != nil {
		c.Fatalf("%s: %v", sql, err)
	}
	return out
}

func TestLoadTakesBackWhatAQueryPrints(t *testing.T) {
	c := newConsole(t)
	c.query("csv", `CREATE TABLE o (__time TIMESTAMP, paid BOOLEAN, shipped TIMESTAMP, due DATE, f FLOAT, d DOUBLE,
		ns BIGINT ARRAY, ds DOUBLE ARRAY, fs FLOAT ARRAY, ss VARCHAR ARRAY) PARTITIONED BY MONTH;
		INSERT INTO o VALUES ('2024-01-01', true, '2024-01-05T10:00:00.123Z', '1960-02-01', 0.1, 2, ARRAY[1, NULL], ARRAY[1.5], ARRAY[0.1], ARRAY['a', '1']),
		('2024-01-02', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL)`)
	const all, distinct = "SELECT * FROM o ORDER BY __time", "SELECT DISTINCT * FROM o ORDER BY __time"
	before := c.query("json", distinct)
	files := []string{c.save("o.csv", c.query("csv", all)), c.save("o.json", c.query("json", all))}
	for i, file := range files {
		c.loads("o", file)
		c.prints(before, "sql", "--format=json", distinct)
		c.prints(fmt.Sprintf("n\n%d\n", i+2), "sql", "--format=csv", "SELECT COUNT(*) AS n FROM o WHERE paid AND shipped > TIMESTAMP '2024-01-05' AND ns[1] = 1")
	}
	c.loads("o", "--replace", "--exclude=ns", "--exclude=ds", "--exclude=fs", "--exclude=ss", files[0])
	c.prints("paid,shipped\ntrue,2024-01-05T10:00:00.123Z\n", "sql", "--format=csv", "SELECT paid, shipped FROM o WHERE paid")
}

func TestLoadKeepsTheTypeOfAColumn(t *testing.T) {
	c := newConsole(t)
	csv := func(values ...string) string {
		return "time;V\n2024-02-13;" + strings.Join(values, "\n2024-02-14;") + "\n"
	}
	records := func(values ...string) string {
		return `{"time":"2024-02-13","v":` + strings.Join(values, "}\n"+`{"time":"2024-02-14","v":`) + "}\n"
	}
	type shipment struct {
		Time time.Time `parquet:"time"`
		V    time.Time `parquet:"v"`
	}
	var typed strings.Builder
	if err := parquet.Write(&typed, []shipment{{time.Date(2024, 2, 13, 0, 0, 0, 0, time.UTC), time.UnixMilli(5)}}); err != nil {
		t.Fatal(err)
	}
	type cases = map[string]string
	for i, column := range []struct {
		declared, first string // the type, and the value of the row that is there
		stores, refuses cases  // by file, the values that it adds, or a part of the error
	}{
		{"BOOLEAN", "true", cases{csv("TRUE", "0", `""`): "true false null", records("false", "1"): "false true"}, cases{csv("yes"): `"yes"`, csv("1", "2"): `"2"`}},
		{"TIMESTAMP", "'2024-01-05'", cases{
			csv("15/01/2024 2:30 PM", `""`):   `"2024-01-15T14:30:00.000Z" null`,
			csv("2024-1-5T1:02:03"):           `"2024-01-05T01:02:03.000Z"`,
			csv("2024-01-15 14:30:00 UTC"):    `"2024-01-15T14:30:00.000Z"`,
			records("253402300799000"):        `"9999-12-31T23:59:59.000Z"`,
			csv("0", "-86400000000"):          `"1970-01-01T00:00:00.000Z" "1967-04-07T00:00:00.000Z"`,
			csv("1705329000000001"):           `"2024-01-15T14:30:00.000Z"`,
			csv("1705329000"):                 `"2024-01-15T14:30:00.000Z"`,
			records("1705329000001"):          `"2024-01-15T14:30:00.001Z"`,
			"time,v\n13/02/2024,01/02/2024\n": `"2024-02-01T00:00:00.000Z"`,
			typed.String():                    `"1970-01-01T00:00:00.005Z"`,
		}, cases{csv("2024-01-01", "soon"): `line 3: column "v" is TIMESTAMP in the datasource, and cannot hold "soon"`, csv("01/02/2024"): "can be read as", csv("5"): `"5"`}},
		{"DATE", "'2024-01-05'", cases{csv("20240115"): `"2024-01-15T00:00:00.000Z"`}, cases{csv("2024-01-15T10:00Z"): "10:00"}},
		{"BIGINT", "5", cases{
			records("true", "false"): "1 0", csv("True", "FALSE", `""`): "1 0 null", csv("1.0", "1e3"): "1 1000", csv("1.200,0"): "1200",
			records(`"12"`): "12", records("2.0"): "2", records("true", "3"): "1 3", csv("9007199254740993", "1.0"): "9007199254740993 1",
		}, cases{
			records("[1,2]"): "[1,2]", records(`{"a":1}`): "cannot hold", csv("007"): "007", records(`""`): "cannot hold", csv("true", "maybe"): "maybe",
			csv("true", "7"): "written otherwise", csv("9007199254740993", "0.5"): "would round",
		}},
		{"FLOAT", "0.1", cases{csv("0.3", "7"): "0.3 7.0"}, cases{csv("0.123456789012"): "0.123456789012", csv("16777217"): "16777217"}},
		{"DOUBLE", "0.1", cases{csv("7"): "7.0"}, cases{csv("9007199254740993"): "9007199254740993"}},
		{"BIGINT ARRAY", "ARRAY[1]", cases{records("[2,3]", "4", "[]"): `"[2,3]" "[4]" "[]"`, csv("5"): `"[5]"`, csv(""): "null"},
			cases{records(`["a"]`): "cannot hold", records("[[1]]"): "[[1]]", csv("a"): `"a"`, records(`{"a":1}`): "cannot hold"}},
		{"VARCHAR ARRAY", "ARRAY['a']", cases{records(`["b",1]`): `"[\"b\",\"1\"]"`, csv("007"): `"[\"007\"]"`}, cases{records(`[{"a":1}]`): "cannot hold"}},
		{"VARCHAR", "'a'", cases{records(`{"a":1}`): `"{\"a\":1}"`, records(`["b"]`): `"b"`}, nil},
		{"TYPE('COMPLEX<HLLSketch>')", "NULL", cases{csv(""): "null"}, cases{csv("ann"): "write the sketches"}},
	} {
		name := fmt.Sprint("t", i)
		c.query("csv", fmt.Sprintf("CREATE TABLE %s (__time TIMESTAMP, v %s) PARTITIONED BY MONTH; INSERT INTO %[1]s VALUES ('2024-01-01', %[3]s)", name, column.declared, column.first))
		state := func() string {
			return c.query("json", "SELECT v FROM "+name+" WHERE __time < '2024-02-01'") +
				c.query("csv", "SELECT DATA_TYPE FROM INFORMATION_SCHEMA.COLUMNS WHERE TABLE_NAME = '"+name+"'")
		}
		added := func() string {
			rows := c.query("json", "SELECT v FROM "+name+" WHERE __time > '2024-02-01' ORDER BY __time")
			return strings.Join(strings.Fields(strings.NewReplacer(`{"v":`, "", "},\n", " ", "}\n", "").Replace(rows[1:len(rows)-2])), " ")
		}
		before := state()
		for content, want := range column.refuses {
			c.fails(want, "load", "--datasource", name, c.save("file", content))
		}
		for content, want := range column.stores {
			c.loads(name, c.save("file", content))
			got, wanted := strings.Fields(added()), strings.Fields(want)
			slices.Sort(got)
			if slices.Sort(wanted); !slices.Equal(got, wanted) || state() != before {
				t.Errorf("%s: %q adds %s, not %s, and leaves %s of %s", column.declared, content, got, want, state(), before)
			}
			c.query("csv", "DELETE FROM "+name+" WHERE __time >= '2024-02-01'")
		}
	}
}

func TestLoadIntoFirstAndLastValues(t *testing.T) {
	c := newConsole(t)
	c.prints("", "task", "wait", strings.TrimSpace(func() string {
		id, _, _ := c.run("task", "submit", c.save("spec", `{"type":"index_parallel","spec":{
			"ioConfig":{"inputSource":{"type":"inline","data":"{\"t\":\"2024-01-01\",\"a\":1,\"b\":\"x\"}"},"inputFormat":{"type":"json"}},
			"dataSchema":{"dataSource":"p","timestampSpec":{"column":"t"},"dimensionsSpec":{"dimensions":["k"]},
			"metricsSpec":[{"type":"longLast","name":"n","fieldName":"a"},{"type":"stringLast","name":"s","fieldName":"b"}]}}}`))
		return id
	}()))
	const old = "SELECT * FROM p WHERE __time < '2024-01-02'"
	before := c.query("csv", old)
	load := []string{"load", "--datasource=p", c.save("pairs", before)}
	c.fails(`column "n" is COMPLEX<serializablePairLongLong>`, load...)
	c.fails(`column "s" is COMPLEX<serializablePairLongString>`, append(load, "--exclude=n")...)
	c.fails("[1,2]", "load", "--datasource=p", c.save("list", `{"time":"2024-01-02","s":[1,2]}`))
	c.loads("p", c.save("values", "time,n,s\n2024-01-02,2,007\n"))
	c.loads("p", c.save("nulls", "time,n,s\n2023-01-02,,\n"))
	c.prints(before, "sql", "--format=csv", old+" AND __time > '2023-06-01'")
	c.prints("n,s\n2,007\n", "sql", "--format=csv", "SELECT LATEST(n) AS n, LATEST(s) AS s FROM p")
}

func TestLoadAddsListsToText(t *testing.T) {
	c := newConsole(t)
	c.loads("tags", c.save("one", "time,v\n2024-01-01,a\n"))
	c.loads("tags", c.save("lists", `{"time":"2024-01-02","v":["a","b"]}`))
	c.prints("v,n\nA,2\nB,1\n", "sql", "--format=csv", "SELECT UPPER(v) AS v, COUNT(*) AS n FROM tags GROUP BY 1")
}

func TestLoadWidensIntegersForFractions(t *testing.T) {
	c := newConsole(t)
	c.loads("w", c.save("1", "time,v\n2024-01-01,1\n"))
	if _, said, err := c.run("load", "--datasource=w", c.save("2", "time,v\n2024-01-02,1.5\n")); err != nil || !strings.Contains(said, "widens from BIGINT to DOUBLE") {
		t.Errorf("says %q and gives %v", said, err)
	}
	c.prints("total\n2.5\n", "sql", "--format=csv", "SELECT SUM(v) AS total FROM w")

	c.query("csv", "INSERT INTO huge SELECT TIMESTAMP '2024-01-01' AS __time, -9007199254740993 AS v, ARRAY[9007199254740993] AS vs PARTITIONED BY DAY")
	c.fails(`"1.5" beside integers that a DOUBLE would round`, "load", "--datasource=huge", "2")
	c.fails("would round", "load", "--datasource=huge", c.save("3", `{"time":"2024-01-02","vs":[1.5]}`))
}
