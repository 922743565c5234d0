package e2e

import (
	"strings"
	"testing"

	"github.com/ovate/ovate/test/servertest"
)

func (k kept) run(statements ...string) {
	k.Helper()
	for _, statement := range statements {
		k.call("POST", "/druid/v2/sql", map[string]any{"query": statement})
	}
}

func TestOnlyItsWriterMakesAColumnARollUpKey(t *testing.T) {
	const rolled = `SET finalizeAggregations = FALSE; INSERT INTO t
		SELECT TIMESTAMP '2024-01-01' __time, k, SUM(n) n FROM (VALUES ('10', 5)) v (k, n) GROUP BY 2 PARTITIONED BY DAY`
	const plain = `INSERT INTO t SELECT TIMESTAMP '2024-01-01' __time, '10' k, 5 n, 10 cost`
	const pushed = `{"__time":"2024-01-01","k":"10","n":5,"cost":10}`
	for name, change := range map[string]func(kept){
		"added":     func(k kept) { k.run(`ALTER TABLE t ADD cost BIGINT`, `UPDATE t SET cost = n * 2`) },
		"converted": func(k kept) { k.run(`ALTER TABLE t ALTER k TYPE BIGINT`, `ALTER TABLE t RENAME k TO cost`) },
		"of others": func(k kept) { k.run(plain, `UPDATE t SET cost = 7`, `UPDATE t SET cost = 9 WHERE cost = 7`) },
		"inserted":  func(k kept) { k.run(plain, plain) },
		"pushed": func(k kept) {
			k.call("POST", "/ovate/v1/datasources/t/events", pushed+"\n"+pushed)
			k.run(`DELETE FROM t WHERE n = 0`) // seals them
		},
	} {
		t.Run(name, func(t *testing.T) {
			k := startKept(t)
			k.run(rolled, rolled, rolled)
			change(k)
			k.run(rolled, rolled)
			const sums = `SELECT SUM(cost), SUM(n) FROM t`
			before, err := k.SQL(sums)
			if err != nil {
				t.Fatal(err)
			}
			k.RunTask(t, compactSpec(""))
			k.WantSQL(t, sums, before)
		})
	}
}

func TestACompactTaskRefusesAFieldThatIsNotThere(t *testing.T) {
	k := startKept(t)
	const total = `{"type":"longSum","name":"total","fieldName":"n"}`
	const retyped = `,"metricsSpec":[{"type":"doubleSum","name":"total","fieldName":"n"}]`
	k.appendRolledUp(total, `{"ts":"2024-01-01","d":"a","n":5}`)
	for fields, why := range map[string]string{
		retyped:                                  `"total" reads "n", which is no column`,
		`,"dimensionsSpec":{"dimensions":["D"]}`: `"D", which is no column`,
		`,"metricsSpec":[{"type":"longSum","name":"sum","fieldName":"totl"}]`:                      `"totl", which is no column`,
		`,"metricsSpec":[{"type":"doubleSum","name":"total","expression":"total * rate"}]`:         `"rate", which is no column`,
		`,"metricsSpec":[{"type":"longLast","name":"last","fieldName":"total","timeColumn":"at"}]`: `"at", which is no column`,
		`,"transformSpec":{"filter":{"type":"selector","dimension":"D","value":"a"}}`:              `"D", which is no column`,
	} {
		k.fails(compactSpec(fields), why)
	}

	// Each chunk lacks a dimension or a metric of the other.
	k.append(`{"ts":"2024-01-02","e":"b","unlisted":1}`)
	k.RunTask(t, compactSpec(`,"dimensionsSpec":{"dimensions":["d","e"]},"metricsSpec":[`+total+`]`))
	k.WantSQL(t, `SELECT * FROM t ORDER BY __time`, `[["2024-01-01T00:00:00.000Z","a",5,null],["2024-01-02T00:00:00.000Z",null,null,"b"]]`)

	k.append(`{"ts":"2024-01-03","n":2}`)
	k.fails(compactSpec(retyped), "its stored values would be lost")
	k.RunTask(t, compactSpec(`,"metricsSpec":[`+total+`]`))
	k.RunTask(t, compactSpec(`,"metricsSpec":[{"type":"doubleSum","name":"total","fieldName":"total"}]`))
	k.WantSQL(t, `SELECT SUM(total) FROM t`, `[[7.0]]`)
}

func TestAnEditKeepsAColumnsTypeUntilOneIsChosen(t *testing.T) {
	const first, ratio = `{"ts":"2024-01-01","price":10,"qty":4}`, `SELECT price / qty FROM t WHERE qty = 4`
	for name, narrow := range map[string]func(kept){
		"ALTER": func(k kept) { k.run(`ALTER TABLE t ALTER price TYPE BIGINT`) },
		"REPLACE": func(k kept) {
			k.run(`REPLACE INTO t OVERWRITE ALL SELECT TIMESTAMP '2025-01-01' __time, 10 price, 4 qty`)
		},
		"a batch": func(k kept) {
			k.RunTask(k, servertest.Batch{Datasource: "t", Lines: first, Intervals: []string{"2000/2030"}, DropExisting: true})
		},
		"a compact task": func(k kept) {
			k.RunTask(k, compactSpec(`,"dimensionsSpec":{"dimensions":["qty",{"name":"price","type":"long"}]}`))
		},
	} {
		t.Run(name, func(t *testing.T) {
			k := startKept(t)
			k.append(first)
			k.append(`{"ts":"2024-01-02","price":2.5,"qty":1}`)
			k.run(`DELETE FROM t WHERE qty = 1`)
			k.WantSQL(t, ratio, `[[2.5]]`)

			k.append(`{"ts":"2024-01-03","price":1,"qty":1}`)
			k.RunTask(t, compactSpec(""))
			k.run(`REPLACE INTO t OVERWRITE WHERE __time >= '2024-01-03' SELECT TIMESTAMP '2024-01-03' __time, 2 price, 1 qty`,
				`ALTER TABLE t RENAME price TO cost`, `ALTER TABLE t RENAME cost TO price`)
			k.WantSQL(t, ratio, `[[2.5]]`)
			narrow(k)
			k.WantSQL(t, ratio, `[[2]]`)
		})
	}
}

func TestAnUpdateKeepsTheTypeOfAWidenedDeclaration(t *testing.T) {
	k := startKept(t)
	k.run(`CREATE TABLE t AS SELECT TIMESTAMP '2024-01-01' __time, 10 price, 4 qty`)
	k.append(`{"ts":"2024-01-02","price":2.5,"qty":1}`)
	k.run(`UPDATE t SET price = 3 WHERE qty = 1`)
	k.WantSQL(t, `SELECT price / qty FROM t WHERE qty = 4`, `[[2.5]]`)
}

func TestAgeingRefusesToDropFractions(t *testing.T) {
	k := startKept(t)
	k.run(`INSERT INTO t SELECT TIMESTAMP '2020-01-01' __time, 2.75 price PARTITIONED BY DAY`)
	preview := func(metric string) error {
		return k.Call("POST", "/ovate/v1/datasources/t/ageing/preview",
			`{"stages":[{"after":"P1Y","queryGranularity":"day","metricsSpec":[{"type":"`+metric+`","name":"price","fieldName":"price"}]}]}`, nil)
	}
	if err := preview("longSum"); err == nil || !strings.Contains(err.Error(), "would drop the fractions") {
		t.Errorf("longSum: %v", err)
	}
	if err := preview("doubleSum"); err != nil {
		t.Errorf("doubleSum: %v", err)
	}
}
