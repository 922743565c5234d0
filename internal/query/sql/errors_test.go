package sql

import (
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/ovate/ovate/internal/fault"
	"github.com/ovate/ovate/internal/fuzztest"
)

func TestInvalidQueries(t *testing.T) {
	f := newFixture(t)
	for _, c := range [][2]string{
		{"SELECT n,\n  ctiy FROM visits", `there is no column "ctiy"; did you mean "city"? (line 2, column 3)`},
		{"SELECT N FROM visits", `names are case-sensitive, did you mean "n"?`},
		{"SELECT unrelated FROM visits", `there is no column "unrelated" (line 1, column 8)`},
		{"SELECT n AS total FROM visits ORDER BY totl", `did you mean "total"?`},
		{"SELECT n AS m FROM visits WHERE m > 1", "an alias can be used only in"},
		{"SELECT * FROM visit", `there is no table "visit"; did you mean "visits"? (line 1, column 15)`},
		{"WITH a AS (SELECT * FROM a) SELECT * FROM a", `there is no table "a" (line 1, column 26)`},
		{"SELECT * FROM information_schema.TABLES", `did you mean "INFORMATION_SCHEMA"?`},
		{"SELECT * FROM INFORMATION_SCHEMA.tables", `did you mean "TABLES"?`},
		{"SELECT visits.n FROM visits v", `there is no table "visits" in FROM (line 1, column 8)`},
		{"SELECT w.* FROM visits", `there is no table "w" in FROM`},
		{"SELECT lowr(city) FROM visits", `there is no function "LOWR"; did you mean "LOWER"? (line 1, column 8)`},
		{"SELECT city, cuont(n) FROM visits", `did you mean "COUNT"?`},
		{"SELECT CAST(1 AS VARCAHR)", `did you mean "VARCHAR"?`},
		{"SELECT *", "needs a FROM clause"},
		{"SELECT 1 + visits.* FROM visits", "* must stand alone"},
		{"SELECT a FROM (SELECT 1 a, 2 a)", `more than one column is named "a" (line 1, column 8)`},
		{"SELECT 1 a, 2 a ORDER BY a", `more than one column is named "a"`},
		{"SELECT city, n + 1 FROM visits WHERE n > 0 GROUP BY city", `column "n" must be in GROUP BY or inside an aggregate (line 1, column 14)`},
		{"SELECT * FROM visits ORDER BY COUNT(*)", `column "__time" must be in GROUP BY`},
		{"SELECT n FROM visits WHERE SUM(n) > 1", "the aggregate SUM cannot be used in WHERE (line 1, column 28)"},
		{"SELECT COUNT(*) FROM visits GROUP BY 1", "cannot be used in GROUP BY"},
		{"SELECT SUM(MAX(n)) FROM visits", "the aggregate MAX cannot be used in the argument of another (line 1, column 12)"},
		{"SELECT SUM(n, x) FROM visits", "SUM takes 1 argument, not 2"},
		{"SELECT LATEST(n, __time) FROM visits", "argument 2 of LATEST must be a constant"},
		{"SELECT LATEST(n) FROM (SELECT n FROM visits)", "LATEST_BY takes any time"},
		{"SELECT LOWER(DISTINCT city) FROM visits", "is not an aggregate"},
		{"SELECT DISTINCT city FROM visits ORDER BY n", "ORDER BY can use only what is selected"},
		{"SELECT DISTINCT city FROM visits GROUP BY city ORDER BY SUM(n)", "ORDER BY can use only what is selected"},
		{"SELECT n FROM visits ORDER BY 2", "ORDER BY 2 is not a position in the select list"},
		{"SELECT n FROM visits GROUP BY 0", "GROUP BY 0 is not a position"},
		{"SELECT n FROM visits WHERE n", "WHERE takes a condition, not a BIGINT (line 1, column 28)"},
		{"SELECT n FROM visits WHERE city = 'a' OR 'b'", "OR takes a condition, not a VARCHAR (line 1, column 42)"},
		{"SELECT n FROM visits WHERE __time > 'soon'", "(line 1, column 35)"},
		{"SELECT n FROM visits WHERE __time > CURRENT_DATE - 7", "a number with no unit"},
		{"SELECT n FROM visits WHERE __time >= 20240502", "looks like a date, not milliseconds"},
		{"SELECT n FROM visits WHERE 20240502120000 > __time", "looks like a date and time"},
		{"SELECT n FROM visits WHERE __time >= 1714608000.5", "looks like seconds since 1970"},
		{"SELECT n FROM visits WHERE __time BETWEEN 0 AND '1714608000'", "looks like seconds since 1970"},
		{"SELECT n FROM visits WHERE __time < 1714608000000000", "looks like microseconds since 1970"},
		{"SELECT n FROM visits WHERE __time NOT IN (0, 1714608000000000000)", "looks like nanoseconds since 1970"},
		{"SELECT n FROM visits WHERE __time > 2024", "looks like a year"},
		{"SELECT n FROM visits WHERE CAST(__time AS DATE) > 202405", "looks like a date"},
		{"SELECT n FROM visits WHERE __time >= '240201'", "looks like a date"},
		{"SELECT n FROM visits WHERE __time >= '202402010000'", "looks like a date"},
		{"SELECT n FROM visits WHERE __time >= CAST(20240201 AS DATE)", "looks like a date"},
		{"SELECT n FROM visits WHERE __time > CAST(1706000000 AS TIMESTAMP)", "looks like seconds"},
		{"SELECT n FROM visits WHERE __time < TIMESTAMP '240102'", "is not an ISO 8601 time"},
		{"SELECT n FROM visits WHERE TIME_IN_INTERVAL(__time, '2023/240102')", "is not an ISO 8601 time"},
		{"SELECT n FROM visits WHERE __time > 05/02/2024", "a date needs single quotes"},
		{"SELECT n FROM visits WHERE __time > 02-05-24", "a date needs single quotes"},
		{"SELECT n FROM visits WHERE __time > '02-05-24'", "is not an ISO 8601 time"},
		{"SELECT n + __time FROM visits", "a number with no unit"},
		{"SELECT 1 LIMIT -1", "LIMIT must be a whole number"},
		{"SELECT 1 OFFSET 1.5", "OFFSET must be a whole number"},
		{"SELECT n FROM visits LIMIT n", `there is no column "n"`},
		{"SELECT 9223372036854775808", "does not fit in a BIGINT"},
		{"SELECT 1e999", "does not fit in a DOUBLE"},
		{"SELECT TIMESTAMP '2024-02-30 00:00:00'", "(line 1, column 8)"},
		{"SELECT INTERVAL '1' DAY", "can only be added to a timestamp"},
		{"SELECT INTERVAL '1' DAY - CURRENT_DATE", "can only be added to a timestamp"},
		{"SELECT 1 + INTERVAL '1' DAY", "and this is a BIGINT"},
		{"SELECT CURRENT_DATE + (INTERVAL '1' DAY + INTERVAL '1' YEAR)", "cannot combine"},
		{"SELECT 1 UNION ALL SELECT 1, 2", "has 2 columns, but the first has 1 (line 1, column 20)"},
		{"SELECT 1 UNION ALL SELECT CURRENT_DATE", "has a DATE in column 1"},
		{"VALUES (1), (1, 2)", "this row of VALUES has 2 columns"},
		{"VALUES (1 / 0)", "division by zero"},
		{"SELECT * FROM visits v (a)", `"v" names 1 columns, but has 6`},
		{"WITH a AS (SELECT 1), a AS (SELECT 2) SELECT 1", `WITH defines "a" twice (line 1, column 23)`},
		{"SELECT ?", "parameter 1 has no value"},
		{"SET sqlTimeZone = 'Mars/Base'; SELECT 1", "sqlTimeZone"},
		{"SET sqlOuterLimit = -5; SELECT 1", "sqlOuterLimit"},
		{"SET sqlCurrentTimestamp = 'now'; SELECT 1", "sqlCurrentTimestamp"},
	} {
		f.refuses(fault.Invalid, c[0], c[1])
	}
	for _, p := range []string{`{"type":"BIGINT","value":1.5}`, `{"type":"BIGINT","value":"x"}`, `{"type":"VARCHAR","value":[]}`, `{"value":1}`} {
		f.with(`"parameters":[`+p+`]`).refuses(fault.Invalid, "SELECT ?", "parameter 1: ")
	}
}

func TestUnsupportedFeatures(t *testing.T) {
	f := newFixture(t)
	f.refuses(fault.Unsupported, "SELECT * FROM sys.server_properties", "the table sys.server_properties is not supported")
	f.refuses(fault.Unsupported, "SELECT COUNT(DISTINCT n, x) FROM visits", "COUNT of several columns")
	f.refuses(fault.Unsupported, "SELECT 1 WHERE (1, 2) < (1, 3)", "a row of several values")
}

// joined returns a format filled in with each number from 1 to n.
func joined(n int, format, separator string) string {
	parts := make([]string, n)
	for i := range parts {
		parts[i] = fmt.Sprintf(format, i+1)
	}
	return strings.Join(parts, separator)
}

func TestLargeQueries(t *testing.T) {
	f := newFixture(t)
	const count = "SELECT COUNT(*) FROM visits WHERE "
	f.gives(count+"n + 99997 IN ("+joined(100_000, "%d", ",")+")", "3")
	f.gives(count+joined(10_000, "n = %d + 1", " OR "), "3")
	f.gives(count+joined(10_000, "n <> %d + 1", " AND "), "1")
	f.gives(count+"n"+strings.Repeat(" + n", 899)+" = 900", "1")
	f.gives("SELECT SUM(a) FROM (VALUES "+joined(10_000, "(%d)", ",")+") v (a)", "50005000")
	f.gives("SELECT COUNT(*) FROM ("+joined(900, "SELECT %d", " UNION ALL ")+")", "900")
	f.gives("SELECT "+strings.Repeat("NULLIF(", 60)+"n"+strings.Repeat(", x)", 60)+" FROM visits", "1;2;3;10")
	f.gives(strings.Repeat("SELECT n + n AS n FROM (", 40)+"SELECT n FROM visits LIMIT 1"+strings.Repeat(")", 40), "1099511627776")
}

func TestShortQueriesWithVastPlans(t *testing.T) {
	f := newFixture(t)
	chain := func(links int, body string) string {
		text := "WITH q0 AS (SELECT n FROM visits)"
		for i := range links {
			text += fmt.Sprintf(", q%d AS (%s)", i+1, strings.ReplaceAll(body, "$", fmt.Sprint("q", i)))
		}
		return text + fmt.Sprint(" SELECT COUNT(*) FROM q", links)
	}
	const doubled = "SELECT * FROM $ UNION ALL SELECT * FROM $"
	f.gives(chain(5, doubled), "128")
	f.refuses(fault.Limit, chain(60, doubled), "more than 1000 SELECTs")
	f.refuses(fault.Limit, chain(200, "SELECT * FROM $"), "nested more than 100 deep")
	f.refuses(fault.Limit, chain(60, "SELECT *, *, * FROM $"), "more than 10000 columns")
	f.refuses(fault.Limit, "SELECT "+joined(10_001, "SUM(%d) > 0", " OR "), "more than 10000 columns")
	f.refuses(fault.Limit, "SELECT "+joined(1100, "REGEXP_LIKE(CAST(n AS VARCHAR), '%d.{1000}')", ",")+" FROM visits", "more than 1000000 terms")
	f.refuses(fault.Limit, "SELECT "+joined(2000, "REPEAT('%d', 15000)", ","), "more than 1000000 terms")
	f.refuses(fault.Limit, "SELECT "+strings.Repeat("CASE ", 60)+"1"+strings.Repeat(" WHEN 1 THEN 2 WHEN 2 THEN 1 END", 60), "terms")
	f.refuses(fault.Limit, "SELECT n IN ("+joined(2000, "%d", ",")+") a FROM visits ORDER BY a"+strings.Repeat(" AND a", 2000), "terms")
}

func FuzzCompile(f *testing.F) {
	f.Add("SELECT city AS n, SUM(n) FILTER (WHERE x > ?) + 1, LATEST(id) FROM visits v WHERE tags IN ('p', city) GROUP BY 1 HAVING n LIKE 'a%' ORDER BY 2 DESC LIMIT 3")
	f.Add("WITH w (a, b) AS (VALUES (1, NULL), (2.5, 'x')) SELECT DISTINCT w.* FROM w UNION ALL SELECT n, tags FROM visits ORDER BY a || b OFFSET ?")
	f.Add("EXPLAIN PLAN FOR SELECT CASE n WHEN 1 THEN FLOOR(__time TO DAY) - n * INTERVAL '1' HOUR ELSE CAST(city AS DATE) END FROM visits WHERE x BETWEEN id AND PI")
	f.Add("SELECT COUNT(DISTINCT COLUMN_NAME), TIMESTAMPDIFF(DAY, DATE '2020-01-01', CURRENT_DATE) IS NULL FROM (SELECT * FROM INFORMATION_SCHEMA.COLUMNS)")
	f.Add("SELECT v.n, t, (SELECT MAX(n) FROM visits WHERE x < v.x LIMIT 1) FROM visits v FULL JOIN visits w USING (city), UNNEST(w.tags) t WHERE v.id NOT IN (SELECT n FROM visits)")
	f.Add("SELECT city, GROUPING(n), LAG(n, 2) OVER w, SUM(SUM(x)) OVER (w RANGE 1.5 PRECEDING EXCLUDE TIES) FROM visits GROUP BY CUBE (city, n) WINDOW w AS (ORDER BY n) EXCEPT ALL SELECT 'a', 1, 2, 3")
	fixture := newFixture(f).with(`"header":true,"parameters":[{"type":"VARCHAR","value":"1"}]`)
	f.Fuzz(func(t *testing.T, text string) {
		fuzztest.Watch(t, fuzztest.ForQuerying, func() {
			compiled, err := fixture.compile(text)
			if err != nil {
				aboutText := !strings.Contains(err.Error(), "context setting") && strings.TrimSpace(text) != ""
				if aboutText && fault.PositionOf(err).Line == 0 {
					t.Fatalf("the error has no place: %v", err)
				}
			} else {
				err = compiled.Execute(t.Context(), io.Discard)
			}
			if err != nil && fault.KindOf(err) == fault.Internal {
				t.Fatal(err)
			}
		})
	})
}

func BenchmarkCompile(b *testing.B) {
	f := newFixture(b)
	for name, text := range map[string]string{
		"small": `SELECT TIME_FLOOR(__time, 'P1D') AS day, city, COUNT(*) AS c, SUM(n) FROM visits
			WHERE id = 7 AND __time >= TIMESTAMP '2024-01-01 00:00:00' GROUP BY 1, 2 ORDER BY c DESC LIMIT 20`,
		"in100k": "SELECT n FROM visits WHERE n IN (" + joined(100_000, "%d", ",") + ")",
		"or10k":  "SELECT n FROM visits WHERE " + joined(10_000, "(n = %d AND city = 'a')", " OR "),
	} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if _, err := f.compile(text); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
