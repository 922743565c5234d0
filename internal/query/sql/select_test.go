package sql

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/ovate/ovate/internal/fault"
	"github.com/ovate/ovate/internal/schema"
	"github.com/ovate/ovate/internal/vector"
)

func TestSources(t *testing.T) {
	f := newFixture(t)
	f.gives("SELECT 1 + 5;", "6")
	f.gives("SELECT 1 WHERE FALSE", "")
	f.gives("SELECT COUNT(*)", "1")
	f.gives("SELECT * FROM visits WHERE n = 2", "2024-01-01T12:00:00.000Z,b,2,2.5,9007199254740993,p")
	f.gives(`SELECT visits.n, druid.visits.n FROM "druid"."visits" LIMIT 1`, "1,1")
	f.gives("SELECT v.*, v.m + 1 FROM (SELECT city, n AS m FROM visits) v WHERE m > 2", "a,3,4;,10,11")
	f.gives("SELECT SUM(n) FROM (SELECT * FROM visits ORDER BY n DESC LIMIT 2)", "13")
	f.gives("SELECT n FROM (SELECT * FROM visits LIMIT 2) WHERE n > 1", "2")
	f.gives("SELECT b FROM (VALUES (1, 'x'), (2.5, NULL)) AS v (a, b) WHERE a = 1", "x")
	f.gives("VALUES 1, 2.5 ORDER BY 1 DESC", "2.5;1.0")
	f.gives("WITH a (m) AS (SELECT n FROM visits), b AS (SELECT MAX(m) FROM a) SELECT * FROM b", "10")
	f.gives("WITH visits AS (SELECT n + 1 AS n FROM visits) SELECT MIN(n) FROM visits", "2")
	f.gives("WITH visits AS (SELECT 0 AS n) SELECT MIN(n) FROM druid.visits", "1")
	f.gives("WITH a AS (SELECT 1), b AS (SELECT * FROM a) SELECT * FROM (WITH a AS (SELECT 2) SELECT * FROM b)", "1")
	f.gives("SELECT COUNT(*) FROM visits UNION ALL SELECT MAX(x) FROM visits UNION ALL SELECT NULL", "4.0;2.5;")
	f.gives("(SELECT n FROM visits ORDER BY n DESC LIMIT 1) UNION ALL (SELECT 7) UNION ALL VALUES 8 ORDER BY -n LIMIT 2", "10;8")
	f.gives("SELECT tags, COUNT(*) FROM (SELECT tags FROM visits UNION ALL SELECT 'p') GROUP BY 1 ORDER BY 1", ",1;p,3;q,2")
}

func TestGrouping(t *testing.T) {
	f := newFixture(t)
	f.refuses(fault.Invalid, "SET groupByEnableMultiValueUnnesting = FALSE; SELECT tags FROM visits GROUP BY 1", "several values to a row")
	f.gives("SELECT city, SUM(n) FROM visits GROUP BY city ORDER BY 1", ",10;a,4;b,2")
	f.gives("SELECT UPPER(city) c, COUNT(*) FROM visits GROUP BY c HAVING COUNT(*) > 1", "A,2")
	f.gives("SELECT (n % 2) + 10, MAX(n) FROM visits v GROUP BY v.n % 2 ORDER BY 1", "10,10;11,3")
	f.gives("SELECT (n > 1 AND x > 0) AND TRUE, COUNT(*) FROM visits GROUP BY n > 1 AND x > 0 ORDER BY 1", ",1;false,2;true,1")
	f.gives("SELECT FLOOR(__time TO MONTH), COUNT(*) FROM visits GROUP BY TIME_FLOOR(__time, 'P1M') ORDER BY 1",
		"2024-01-01T00:00:00.000Z,3;2024-03-01T00:00:00.000Z,1")
	f.gives("SELECT city FROM visits WHERE n < 4 GROUP BY (city, 1), city, () ORDER BY 1", "a;b")
	f.gives("SELECT COUNT(*), SUM(n) FROM visits WHERE n < 0 GROUP BY ()", "0,")
	f.gives("SELECT 'k', COUNT(*) FROM visits WHERE n < 0 GROUP BY 1", "")
	f.gives("SELECT 'k', COUNT(*) FROM visits GROUP BY 1", "k,4")
	f.gives("SELECT 'P1Y', TIME_FLOOR(MIN(__time), 'P1Y') FROM visits GROUP BY 1", "P1Y,2024-01-01T00:00:00.000Z")
	f.gives("SELECT 1 FROM visits HAVING SUM(n) > 0", "1")
	f.gives("SELECT DISTINCT city FROM visits ORDER BY UPPER(city) DESC", "b;a;")
	f.gives("SELECT DISTINCT COUNT(*) FROM visits GROUP BY city ORDER BY COUNT(*) DESC", "2;1")
	f.gives("SELECT DISTINCT tags FROM visits ORDER BY 1", ";p;q")
}

func TestAliasesAndColumnsOfOneName(t *testing.T) {
	f := newFixture(t)
	f.gives("SELECT n % 2 AS n, COUNT(*) FROM visits GROUP BY n ORDER BY 1", "0,1;0,1;1,1;1,1")
	f.gives("SELECT -n AS n FROM visits WHERE n > 2 ORDER BY n", "-10;-3")
	f.gives("SELECT -n AS n FROM visits WHERE n > 2 ORDER BY n + 1", "-10;-3")
	f.gives("SELECT -n AS n FROM visits v WHERE n > 2 ORDER BY v.n", "-3;-10")
	f.gives("SELECT -n AS n FROM visits WHERE n > 2 ORDER BY -n", "-10;-3")
	f.gives("SELECT n / 3 AS n FROM visits GROUP BY n / 3 HAVING n / 3 = 1", "1")
	f.gives("SELECT city, SUM(n) AS n FROM visits GROUP BY 1 HAVING n > 2 AND MAX(n) < 10 ORDER BY SUM(n)", "a,4")
	f.gives("SELECT n, n FROM visits ORDER BY n DESC LIMIT 1", "10,10")
	f.gives(`SELECT TIME_FLOOR(CAST("__time" AS TIMESTAMP), 'P1D') AS "__time", SUM(n) AS "SUM(n)" FROM "druid"."visits"
		WHERE "__time" >= '2024-01-01 06:00:00.000000' AND "__time" < '2024-02-01 00:00:00.000000'
		GROUP BY TIME_FLOOR(CAST("__time" AS TIMESTAMP), 'P1D') ORDER BY "SUM(n)" DESC`,
		"2024-01-02T00:00:00.000Z,3;2024-01-01T00:00:00.000Z,2")
}

func TestAggregates(t *testing.T) {
	f := newFixture(t)
	f.gives("SELECT COUNT(*), COUNT(x), COUNT(DISTINCT city), APPROX_COUNT_DISTINCT(id), AVG(n) FROM visits", "4,3,2,3,4.0")
	f.gives("SELECT SUM(n), SUM(n) FILTER (WHERE city = 'a'), SUM(DISTINCT n % 2), MAX(DISTINCT n) FROM visits", "16,4,1,10")
	f.gives("SELECT COUNT(*) FILTER (WHERE NULL), COUNT(NULL), SUM(NULL) FROM visits", "0,0,")
	f.gives("SELECT EARLIEST(city, 1024), LATEST(n), EARLIEST_BY(n, MILLIS_TO_TIMESTAMP(-n)), LATEST_BY(city, __time, 8) FROM visits", "a,10,10,")
	f.gives("SELECT ANY_VALUE(city, 10, TRUE), MIN(__time) FROM visits WHERE n = 2", "b,2024-01-01T12:00:00.000Z")
}

func TestOrderAndPaging(t *testing.T) {
	f := newFixture(t)
	f.gives("SELECT n FROM visits ORDER BY x", "3;10;1;2")
	f.gives("SELECT n FROM visits ORDER BY x DESC", "2;1;10;3")
	f.gives("SELECT n FROM visits ORDER BY x NULLS LAST", "10;1;2;3")
	f.gives("SELECT n FROM visits ORDER BY x DESC NULLS FIRST, x, 'constant'", "3;2;1;10")
	f.gives("SELECT city FROM visits GROUP BY city ORDER BY SUM(n) LIMIT 2", "b;a")
	f.gives("SELECT n FROM visits ORDER BY n LIMIT 2 OFFSET 1", "2;3")
	f.gives("SELECT n FROM visits OFFSET 3", "10")
	f.gives("SELECT n FROM visits LIMIT 0", "")
	f.gives("SELECT n FROM visits ORDER BY n LIMIT 9223372036854775807 OFFSET 2", "3;10")
	f.with(`"context":{"sqlOuterLimit":"2"}`).gives("SELECT n FROM visits ORDER BY n DESC LIMIT 3", "10;3")
}

func TestOperators(t *testing.T) {
	f := newFixture(t)
	f.gives("SELECT 7 / 2, 7 / 2.0, 7 % 4, -(1 + 1), '1' + '2', -9223372036854775808", "3,3.5,3,-2,3,-9223372036854775808")
	f.gives("SELECT n || n, 'a' || NULL, CAST(n AS VARCHAR) + CAST(n AS VARCHAR), FLOOR(pi) FROM visits LIMIT 1", "11,,2.0,3.0")
	f.gives("SELECT NULL IS TRUE, NULL IS NOT FALSE, NULL IS DISTINCT FROM 1, NULL IS NOT DISTINCT FROM NULL, '' IS NULL", "false,true,true,true,false")
	f.gives("SELECT n FROM visits WHERE NOT city = 'a'", "2")
	f.gives("SELECT n FROM visits WHERE n IN (10, x - 0.5, NULL)", "1;2;10")
	f.gives("SELECT n FROM visits WHERE n NOT IN (1, NULL)", "")
	f.gives("SELECT n FROM visits WHERE n NOT BETWEEN 2 AND 3", "1;10")
	f.gives("SELECT n FROM visits WHERE id = 9007199254740993", "2")
	f.gives("SELECT 'a%' LIKE 'a!%' ESCAPE '!', 'ab' LIKE 'a!%' ESCAPE '!', 'ab' NOT LIKE LOWER('A_')", "true,false,false")
	f.gives("SELECT CASE city WHEN 'a' THEN 1 WHEN NULL THEN 2 ELSE 0.5 END, CASE WHEN n > 2 THEN 'big' END FROM visits", "1.0,;0.5,;1.0,big;0.5,big")
	f.gives("SELECT CAST('12' AS INTEGER), CAST('no' AS BIGINT), CAST(2.7 AS BIGINT), CAST(1 AS BOOLEAN), CAST(0.1 AS FLOAT)", "12,,2,true,0.1")
	f.gives("SELECT CAST(tags AS VARCHAR), COUNT(*) FROM visits GROUP BY 1 ORDER BY 1", ",1;p,2;q,2")
	f.gives("SELECT TRIM(' a '), TRIM(LEADING '_' FROM '_a_'), POSITION('a' IN 'aba' FROM 2), POSITION('z' IN 'a'), SUBSTRING('abcd' FROM 2 FOR 2)", "a,a_,3,0,bc")
}

func TestTime(t *testing.T) {
	f := newFixture(t)
	const noon = "TIMESTAMP '2024-01-31 12:00:00'"
	f.gives("SELECT "+noon+" + INTERVAL '1' MONTH", "2024-02-29T12:00:00.000Z")
	f.gives("SELECT INTERVAL '1 02:03' DAY TO MINUTE + "+noon, "2024-02-01T14:03:00.000Z")
	f.gives("SELECT "+noon+" - (2 * INTERVAL '1' HOUR + -INTERVAL '1' MINUTE / 2)", "2024-01-31T10:00:30.000Z")
	f.gives("SELECT __time + n * INTERVAL '1' DAY FROM visits WHERE n = 2", "2024-01-03T12:00:00.000Z")
	f.gives("SELECT TIMESTAMPADD(WEEK, -1, "+noon+"), TIMESTAMPDIFF(HOUR, DATE '2024-01-30', "+noon+")", "2024-01-24T12:00:00.000Z,36")
	f.gives("SELECT EXTRACT(DOY FROM "+noon+"), CEIL("+noon+" TO DAY), CAST("+noon+" AS VARCHAR)", "31,2024-02-01T00:00:00.000Z,2024-01-31 12:00:00")
	f.gives("SELECT COUNT(*) FROM visits WHERE __time > CURRENT_TIMESTAMP - INTERVAL '3' MONTH", "1")
	f.with(`"context":{"sqlCurrentTimestamp":"2000-01-02T03:04:05Z"}`).gives("SELECT CURRENT_TIMESTAMP, CURRENT_DATE",
		"2000-01-02T03:04:05.000Z,2000-01-02T00:00:00.000Z")

	york := f.with(`"context":{"sqlTimeZone":"America/New_York"}`)
	york.gives("SELECT "+noon+", CURRENT_DATE", "2024-01-31T12:00:00.000-05:00,2024-05-31T00:00:00.000-04:00")
	york.gives("SELECT n FROM visits WHERE __time < '2024-01-01'", "1")
	york.gives("SELECT CAST(__time AS DATE), EXTRACT(HOUR FROM __time) FROM visits LIMIT 1", "2023-12-31T00:00:00.000-05:00,19")
	york.gives("SELECT __time + INTERVAL '1' DAY, __time + INTERVAL '1' MONTH FROM visits WHERE n = 10",
		"2024-03-11T01:00:00.000-04:00,2024-04-10T00:00:00.000-04:00")
	york.gives("SET sqlTimeZone = '+08:00'; SET sqlOuterLimit = 1; SELECT __time FROM visits", "2024-01-01T08:30:00.000+08:00")
}

func TestParameters(t *testing.T) {
	f := newFixture(t)
	f.with(`"parameters":[{"type":"BIGINT","value":9007199254740993}]`).gives("SELECT n FROM visits WHERE id = ?", "2")
	big := `{"type":"VARCHAR","value":"9007199254740993"}`
	f.with(`"parameters":[`+big+`,`+big+`,{"type":"VARCHAR","value":"1"}]`).
		gives("SELECT ? - n FROM visits WHERE id >= ? LIMIT ?", "9007199254740991")
	f.with(`"parameters":[{"type":"TIMESTAMP","value":86400000},{"type":"TIMESTAMP","value":"2000-01-02 03:04:05.678"},
		{"type":"DATE","value":"2000-01-02"},{"type":"boolean","value":true},{"type":"DOUBLE","value":1},{"type":"INTEGER","value":"2"},
		{"type":"VARCHAR","value":3},{"type":"BIGINT","value":null},null]`).gives("SELECT ?, ?, ?, ?, ?, ?, ?, ?, ?",
		"1970-01-02T00:00:00.000Z,2000-01-02T03:04:05.678Z,2000-01-02T00:00:00.000Z,true,1.0,2,3,,")
	year := `{"type":"VARCHAR","value":"P1Y"}`
	f.with(`"parameters":[`+year+`,`+year+`]`).
		gives("SELECT TIME_FLOOR(__time, ?) FROM visits GROUP BY TIME_FLOOR(__time, ?)", "2024-01-01T00:00:00.000Z")
}

func TestDigitsMeanTheSameTimeEverywhere(t *testing.T) {
	f := newFixture(t)
	for text, want := range map[string]string{
		"0":             "1970-01-01T00:00:00.000Z",
		"-1000":         "1969-12-31T23:59:59.000Z",
		"2024":          "2024-01-01T00:00:00.000Z",
		"360000":        "1970-01-01T00:06:00.000Z",
		"20240501":      "2024-05-01T00:00:00.000Z",
		"86400000":      "1970-01-02T00:00:00.000Z",
		"172800000":     "1970-01-03T00:00:00.000Z",
		"1714521600000": "2024-05-01T00:00:00.000Z",
	} {
		f.with(`"parameters":[{"type":"TIMESTAMP","value":"`+text+`"}]`).gives("SELECT ?", want)
		f.with(`"context":{"sqlCurrentTimestamp":"`+text+`"}`).gives("SELECT CURRENT_TIMESTAMP", want)
		f.gives("SELECT TIME_PARSE('"+want+"') = '"+text+"'", "true")
		stored, lost := vector.CastExactly(vector.Of(schema.String, vector.StringValue(text)), schema.Timestamp, time.UTC)
		if got := schema.FormatTime(stored.Longs[0], time.UTC); got != want || len(lost) > 0 {
			t.Errorf("%s is stored as %s, want %s", text, got, want)
		}
	}
	for _, value := range []string{`1714608000`, `"1714608000"`, `20240502`} {
		_, err := f.with(`"parameters":[{"type":"TIMESTAMP","value":` + value + `}]`).run("SELECT ?")
		if err == nil || !strings.Contains(err.Error(), "not milliseconds") {
			t.Errorf("the parameter %s gave %v", value, err)
		}
	}
	for _, text := range []string{"20150931", "202405"} {
		if millis, err := schema.ParseTimeOrMillis(text, time.UTC); err == nil {
			t.Errorf("the mistyped date %s was read as %d", text, millis)
		}
	}
}

func TestInformationSchema(t *testing.T) {
	f := newFixture(t)
	f.gives("SELECT SCHEMA_NAME FROM INFORMATION_SCHEMA.SCHEMATA", "INFORMATION_SCHEMA;druid;lookup;sys")
	f.gives("SELECT ROUTINE_NAME, IS_AGGREGATOR, SIGNATURES FROM INFORMATION_SCHEMA.ROUTINES WHERE ROUTINE_NAME IN ('SUM', 'UPPER', 'RANK')",
		"RANK,YES,'RANK()';SUM,YES,'SUM(x)';UPPER,NO,'UPPER(text STRING)'")
	f.gives("SELECT COLUMN_NAME FROM INFORMATION_SCHEMA.COLUMNS WHERE TABLE_NAME = 'server_segments'", "server;segment_id")
	withLookups(t).gives("SELECT TABLE_NAME, IS_JOINABLE FROM INFORMATION_SCHEMA.TABLES WHERE TABLE_SCHEMA = 'lookup'", "names,YES;none,YES")
	f.gives("SELECT TABLE_NAME, TABLE_TYPE FROM druid.INFORMATION_SCHEMA.TABLES WHERE TABLE_SCHEMA = 'druid'", "visits,TABLE")
	f.gives("SELECT COUNT(*) > 0 FROM INFORMATION_SCHEMA.TABLES WHERE TABLE_NAME = 'none'", "false")
	f.gives(`SELECT ORDINAL_POSITION, COLUMN_NAME, DATA_TYPE, JDBC_TYPE, IS_NULLABLE, COLUMN_DEFAULT FROM INFORMATION_SCHEMA.COLUMNS
		WHERE TABLE_NAME = 'visits' LIMIT 4`, `1,__time,TIMESTAMP,93,NO,"";2,city,VARCHAR,12,YES,"";3,n,BIGINT,-5,YES,"";4,x,DOUBLE,8,YES,""`)
}

func TestExplain(t *testing.T) {
	body, err := newFixture(t).run("EXPLAIN PLAN FOR SELECT city FROM visits WHERE __time >= '2024-01-02 00:00:00.000000'")
	var rows []map[string]string
	if err != nil || json.Unmarshal([]byte(body), &rows) != nil || len(rows) != 1 {
		t.Fatal(body, err)
	}
	if plan := rows[0]["PLAN"]; !json.Valid([]byte(plan)) || !strings.Contains(plan, `"intervals":["2024-01-02T00:00:00.000Z/`) {
		t.Errorf("the plan does not prune by time: %s", plan)
	}
	if rows[0]["RESOURCES"] != `[{"name":"visits","type":"DATASOURCE"}]` || rows[0]["ATTRIBUTES"] != `{"statementType":"SELECT"}` {
		t.Error(rows[0])
	}
}
