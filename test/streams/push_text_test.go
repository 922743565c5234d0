package streams

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/ovate/ovate/cmd/ovate/server"
	"github.com/ovate/ovate/test/servertest"
)

// loadText stores values of the field v as `ovate load` does, at the time 0.
func loadText(t *testing.T, api servertest.API, datasource string, values ...string) {
	t.Helper()
	api.RunTask(t, fmt.Sprintf(`{"type":"index_parallel","spec":{
		"dataSchema":{"dataSource":%q,"timestampSpec":{"column":"timestamp","format":"millis"},"granularitySpec":{"rollup":false},
			"dimensionsSpec":{"dimensions":[{"name":"v","type":"string","multiValueHandling":"array"}]}},
		"ioConfig":{"type":"index_parallel","appendToExisting":true,"inputFormat":{"type":"json"},"inputSource":{"type":"inline","data":%q}}}}`,
		datasource, eventsOf(0, 0, values...)))
}

// eventsOf gives each value of the field v a line, at times that are a step apart.
func eventsOf(first, step int, values ...string) (lines string) {
	for i, value := range values {
		lines += fmt.Sprintf(`{"timestamp":%d,"v":%s}`+"\n", first+i*step, value)
	}
	return lines
}

func execute(t *testing.T, api servertest.API, statement string) {
	t.Helper()
	if _, err := api.SQL(statement); err != nil {
		t.Fatal(err)
	}
}

func TestAPushLeavesLoadedTextAsText(t *testing.T) {
	t.Parallel()
	api := servertest.StartInProcess(t, server.Config{})
	for name, loaded := range map[string]struct {
		values   []string
		declared bool
		groups   string
	}{
		"multi":          {[]string{`["a","b"]`, `["a"]`}, false, `[["A",2],["B",1]]`},
		"lists_of_one":   {[]string{`["a"]`, `["b"]`}, false, `[["A",1],["B",1]]`},
		"truths":         {[]string{`true`, `false`}, false, `[["FALSE",1],["TRUE",1]]`},
		"declared_multi": {[]string{`["a","b"]`, `["a"]`}, true, `[["A",2],["B",1]]`},
		"declared_plain": {[]string{`["a"]`}, true, `[["A",1]]`},
	} {
		t.Run(name, func(t *testing.T) {
			if loaded.declared {
				execute(t, api, "CREATE TABLE "+name+" (__time TIMESTAMP, v VARCHAR)")
			}
			loadText(t, api, name, loaded.values...)
			for _, nested := range []string{`{"k":1}`, `[["a"]]`, `["a",{"k":1}]`} {
				_, err := api.Send(http.MethodPost, eventsPath(name), eventsOf(1, 1, `"x"`, nested))
				wantRefusal(t, err, http.StatusBadRequest, "line 2", nested+` cannot be stored in the column "v", which is a VARCHAR`)
			}
			push(t, api, name, eventsOf(10, 1, `true`, `null`, `false`))
			push(t, api, name, eventsOf(20, 1, `["c"]`))
			push(t, api, name, eventsOf(30, 1, `"x"`, `true`, `7`))
			push(t, api, name, eventsOf(40, 1, `["z",1,true,null]`, `[]`, `false`))
			wantLiveAndSealed(t, api, name,
				columnsOf(name), `[["__time","TIMESTAMP"],["v","VARCHAR"]]`,
				"SELECT UPPER(v), COUNT(*) FROM "+name+" WHERE __time = MILLIS_TO_TIMESTAMP(0) GROUP BY 1 ORDER BY 1", loaded.groups,
				"SELECT v FROM "+name+" WHERE __time > MILLIS_TO_TIMESTAMP(0) ORDER BY __time",
				`[["true"],[null],["false"],["c"],["x"],["true"],["7"],["[\"z\",\"1\",\"true\",null]"],[null],["false"]]`)
		})
	}

	t.Run("under a schema", func(t *testing.T) {
		loadText(t, api, "schemed", `["a","b"]`)
		setSchema(t, api, "schemed", `{"transformSpec":{"filter":{"type":"expression","expression":"kept"},
			"transforms":[{"type":"expression","name":"v","expression":"nvl(w, v)"}]},"dimensionsSpec":{"dimensions":[{"name":"v","type":"auto"}]}}`)
		push(t, api, "schemed", `{"timestamp":1,"kept":1,"w":["c","a"]}`)
		wantLiveAndSealed(t, api, "schemed", "SELECT v, COUNT(*) FROM schemed GROUP BY 1 ORDER BY 1", `[["a",2],["b",1],["c",1]]`)

		setSchema(t, api, "schemed", `{"transformSpec":{"filter":{"type":"expression","expression":"kept"}}}`)
		_, err := api.Send(http.MethodPost, eventsPath("schemed"), `{"timestamp":1,"kept":0,"v":{"k":1}}`+"\n"+`{"timestamp":1,"kept":1,"v":{"k":2}}`)
		wantRefusal(t, err, http.StatusBadRequest, "line 2", `{"k":2} cannot be stored`)

		setSchema(t, api, "schemed", `{"dimensionsSpec":{"dimensions":[{"name":"v","type":"long"}]}}`)
		push(t, api, "schemed", eventsOf(2, 0, `true`))
		api.WantSQL(t, "SELECT v FROM schemed WHERE __time = MILLIS_TO_TIMESTAMP(2)", `[["1"]]`)
	})

	t.Run("renamed and dropped", func(t *testing.T) {
		loadText(t, api, "altered", `true`)
		execute(t, api, "ALTER TABLE altered RENAME COLUMN v TO w")
		push(t, api, "altered", `{"timestamp":1,"w":true,"v":"a"}`)
		execute(t, api, "ALTER TABLE altered ADD COLUMN n BIGINT")
		api.WantSQL(t, "SELECT w, COUNT(*) FROM altered GROUP BY 1", `[["true",2]]`)
		execute(t, api, "ALTER TABLE altered DROP COLUMN w")
		push(t, api, "altered", `{"timestamp":2,"w":"a"}`)
		seal(t, api, "altered")
		push(t, api, "altered", `{"timestamp":3,"w":true,"v":true}`)
		api.WantSQL(t, "SELECT v, w FROM altered WHERE __time = MILLIS_TO_TIMESTAMP(3)", `[["1","1"]]`)
	})

	t.Run("declared as a number", func(t *testing.T) {
		execute(t, api, "CREATE TABLE counted (__time TIMESTAMP, v BIGINT)")
		loadText(t, api, "counted", `"some"`)
		_, err := api.Send(http.MethodPost, eventsPath("counted"), eventsOf(1, 1, `1`, `"many"`))
		wantRefusal(t, err, http.StatusBadRequest, `"many" cannot be stored`)
	})

	t.Run("declared and never loaded", func(t *testing.T) {
		execute(t, api, "CREATE TABLE declared (__time TIMESTAMP, v VARCHAR)")
		push(t, api, "declared", eventsOf(1, 1, `true`))
		push(t, api, "declared", eventsOf(2, 1, `"x"`, `true`, `null`))
		_, err := api.Send(http.MethodPost, eventsPath("declared"), eventsOf(1, 1, `["a"]`))
		wantRefusal(t, err, http.StatusBadRequest, `["a"] cannot be stored`)
		wantLiveAndSealed(t, api, "declared", "SELECT v FROM declared ORDER BY __time", `[["true"],["x"],["true"],[null]]`)
	})
}

func TestTextThatOnlyPushesWroteGoesByDiscovery(t *testing.T) {
	t.Parallel()
	api := servertest.StartInProcess(t, server.Config{})
	push(t, api, "pushed", eventsOf(1, 1, `true`, `"unknown"`))
	seal(t, api, "pushed")
	push(t, api, "pushed", eventsOf(3, 1, `true`))
	wantLiveAndSealed(t, api, "pushed", "SELECT v FROM pushed ORDER BY __time", `[["1"],["unknown"],["1"]]`)
	push(t, api, "pushed", eventsOf(4, 1, `["a","b"]`))
	wantLiveAndSealed(t, api, "pushed", columnsOf("pushed"), `[["__time","TIMESTAMP"],["v","ARRAY"]]`)
}

func TestAValueInAFieldWithNoNameIsRefused(t *testing.T) {
	t.Parallel()
	api := servertest.StartInProcess(t, server.Config{})
	const unnamed = `{"timestamp":0,"":null}` + "\n" + `{"timestamp":0,"":5,"n":1}`
	for _, discovering := range []string{`{}`, `{"dimensionsSpec":{"dimensions":[]}}`} {
		setSchema(t, api, "unnamed", discovering)
		_, err := api.Send(http.MethodPost, eventsPath("unnamed"), unnamed)
		wantRefusal(t, err, http.StatusBadRequest, "line 2", "empty name")
		push(t, api, "unnamed", `{"timestamp":0,"":null}`)
	}
	for _, leavingOut := range []string{
		`{"dimensionsSpec":{"useSchemaDiscovery":true,"dimensionExclusions":[""]}}`,
		`{"dimensionsSpec":{"dimensions":["n"]}}`,
		`{"transformSpec":{"filter":{"type":"null","column":"n"}}}`,
	} {
		setSchema(t, api, "unnamed", leavingOut)
		push(t, api, "unnamed", unnamed)
	}
	api.WantSQL(t, "SELECT COUNT(*) FROM unnamed", "[[7]]")
}
