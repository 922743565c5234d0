package server

import (
	"archive/zip"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/ovate/ovate/internal/kafka/kafkatest"
)

type inferred struct {
	Findings []string
	Fields   []struct{ Name string }
	Refusal  string
	Choices  []struct{ Option, Value string }
	Table    struct{ Columns []struct{ Name, Type string } }
	Spec     json.RawMessage
}

// inferRig asks a node that must forward to the middlemanager.
type inferRig struct {
	*testing.T
	front *Server
}

func (r inferRig) infer(datasource, fields string) (reply inferred) {
	r.Helper()
	if err := json.Unmarshal([]byte(administrator.must(r.T, r.front, "POST /ovate/v1/infer", `{"dataSource":"`+datasource+`",`+fields+`}`)), &reply); err != nil {
		r.Fatal(err)
	}
	return reply
}

func (r inferRig) upload(content string) string {
	var upload struct{ ID string }
	if err := json.Unmarshal([]byte(administrator.must(r.T, r.front, "POST /ovate/v1/uploads", content)), &upload); err != nil {
		r.Fatal(err)
	}
	return `"inputSource":{"type":"upload","uploads":[{"id":"` + upload.ID + `","name":"sent"}]}`
}

// check submits an inferred spec, and waits for a query to give some rows.
func (r inferRig) check(reply inferred, path, query, want string) {
	r.Helper()
	if reply.Refusal != "" {
		r.Fatal(reply.Refusal)
	}
	administrator.must(r.T, r.front, "POST /druid/indexer/v1/"+path, string(reply.Spec))
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(20 * time.Millisecond) {
		_, got := administrator.send(r.T, r.front, "POST /druid/v2/sql", fmt.Sprintf(`{"query":%q,"resultFormat":"array"}`, query))
		if got = strings.ReplaceAll(got, "\n", ""); got == want {
			return
		} else if time.Now().After(deadline) {
			r.Fatalf("got %s, want %s", got, want)
		}
	}
}

func (r inferRig) checkRefusal(reply inferred, want, choices string) {
	r.Helper()
	if !strings.Contains(reply.Refusal, want) || fmt.Sprint(reply.Choices) != choices || reply.Spec != nil {
		r.Errorf("got %+v, want %s and %s", reply, want, choices)
	}
}

func TestInferringGivesASpecThatLoadsTheInput(t *testing.T) {
	t.Parallel()
	kafka, folder := kafkatest.StartFake(t), t.TempDir()
	nodes := startNodesLike(t, Config{AdminPassword: password, AllowInput: append(kafka.Allowed(), folder)}, "broker,historical,coordinator", "middlemanager,overlord")
	r := inferRig{t, nodes["broker,historical,coordinator"]}

	messy := r.upload("\ufeffSales of May\r\n\r\nDate;Shop;Amount;Units\r\n01/05/2024;007;1.234,5;2\r\n02/05/2024;Oslo;0,25;3\r\n")
	doubtful := r.infer("sales", messy)
	r.checkRefusal(doubtful, "can be read in two ways", "[{timeFormat d/M/yy} {timeFormat M/d/yy}]")
	if fmt.Sprint(doubtful.Fields) != "[{Date} {Shop} {Amount} {Units}]" {
		t.Errorf("got the fields %v", doubtful.Fields)
	}
	messy += `,"timeFormat":"d/M/yy"`
	r.checkRefusal(r.infer("sales", messy+`,"types":{"Amount":"BIGINT"}`), "would not keep all its values", "[{text Amount}]")
	r.check(r.infer("sales", messy+`,"types":{"Units":"DOUBLE"}`), "task", `SELECT __time, "Shop", "Amount", "Units" FROM sales`,
		`[["2024-05-01T00:00:00.000Z","007",1234.5,2.0],["2024-05-02T00:00:00.000Z","Oslo",0.25,3.0]]`)

	// An append goes by the datasource's columns, and a replace does not.
	words := r.upload("date,amount\n2024-06-01,n/a\n")
	r.checkRefusal(r.infer("sales", words), `"Amount" is DOUBLE in the datasource`, "[{text Amount}]")
	r.check(r.infer("sales", words+`,"replace":true`), "task", "SELECT amount FROM sales", `[["n/a"]]`)

	stray := r.upload("time\tname\n2024-01-01\t\"open\n2024-01-02\tdisk 5\"\n")
	r.checkRefusal(r.infer("stray", stray), "a quote may open a value", "[{quoting on} {quoting off}]")
	r.check(r.infer("stray", stray+`,"quoting":"off"`), "task", "SELECT name FROM stray ORDER BY __time", `[["\"open"],["disk 5\""]]`)

	var archive strings.Builder
	zipped := zip.NewWriter(&archive)
	for _, city := range []string{"Lima", "a%2Fb"} {
		member, _ := zipped.Create("city=" + city + "/part.json")
		fmt.Fprint(member, `{"time":"2024-01-01","id":"9007199254740993"}`)
	}
	if err := zipped.Close(); err != nil {
		t.Fatal(err)
	}
	quoted := r.upload(archive.String())
	r.checkRefusal(r.infer("zipped", quoted+`,"types":{"id":"DOUBLE"}`), "would not keep", "[{text id}]")
	r.check(r.infer("zipped", quoted+`,"types":{"id":"BIGINT"}`), "task", "SELECT city, id FROM zipped ORDER BY __time, 1 LIMIT 9",
		`[["Lima",9007199254740993],["a/b",9007199254740993]]`)

	for name, content := range map[string]string{"a.csv": "time;n\n2024-01-01;1\n", "b.csv": "n;time\n2;2024-01-02\n", "c.txt": "time,n\n2024-01-03,4\n"} {
		if err := os.WriteFile(filepath.Join(folder, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	local := func(folder, filter string) string {
		return fmt.Sprintf(`"inputSource":{"type":"local","baseDir":%q,"filter":%q}`, folder, filter)
	}
	r.checkRefusal(r.infer("local", local(folder, "*")), "differ in their format", "[]")
	r.check(r.infer("local", local(folder, "*.csv")), "task", `SELECT SUM(n) FROM "local"`, "[[3]]")
	if status, reply := administrator.send(t, r.front, "POST /ovate/v1/infer", `{"dataSource":"x",`+local(t.TempDir(), "*")+`}`); status != http.StatusForbidden {
		t.Errorf("a folder that is not allowed: got %d %s", status, reply)
	}
	const stored = `{"dataSource":"x","inputSource":{"type":"druid","dataSource":"sales","interval":"2024/2025"}}`
	if status, reply := administrator.send(t, r.front, "POST /ovate/v1/infer", stored); status != http.StatusBadRequest {
		t.Errorf("a druid source: got %d %s", status, reply)
	}

	topic := kafka.Topic("t", 1)
	stream := `"kafka":{"topic":"` + topic + `","useEarliestOffset":true,"inputFormat":{"type":"json"},"consumerProperties":{"bootstrap.servers":"` + kafka.Servers() + `"}}`
	r.checkRefusal(r.infer("stream", stream), "has no records yet", "[]")
	kafka.Produce(kafkatest.Records(topic, 0, `{"at":"15.01.2024","n":1}`, `not JSON`, `{"at":"soon","n":2}`, `{"at":"16.01.2024","n":4}`)...)
	reply := r.infer("stream", stream)
	if said := strings.Join(reply.Findings, "\n"); strings.Count(said, "would be rejected") != 2 {
		t.Errorf("got %s", said)
	}
	kafka.Produce(kafkatest.Records(topic, 0, `{"at":"17.01.2024","n":8,"later":"x"}`)...)
	r.check(reply, "supervisor", `SELECT SUM(n), COUNT(later), MAX(__time) FROM "stream"`, `[[13,1,"2024-01-17T00:00:00.000Z"]]`)
}
