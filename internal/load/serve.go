package load

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/ovate/ovate/internal/access"
	"github.com/ovate/ovate/internal/api"
	"github.com/ovate/ovate/internal/event"
	"github.com/ovate/ovate/internal/fault"
	"github.com/ovate/ovate/internal/input"
	"github.com/ovate/ovate/internal/schema"
)

// Path is where a server infers, of a source that it can read, what the command would.
const Path = "/ovate/v1/infer"

const (
	maxAtOnce   = 2
	maxTime     = 15 * time.Minute
	maxFindings = 200
	// shownValueBytes is how much of a field's first values a reply has.
	shownValueBytes = 200
)

// Inferrer serves Path. It stores nothing, and reads only what a task may read.
type Inferrer struct {
	input   func() input.Env
	columns func(ctx context.Context, datasource string) ([]schema.Column, error)
	turns   chan struct{}
}

// NewInferrer takes how the node's tasks read, and what finds the columns of a datasource if it exists.
func NewInferrer(input func() input.Env, columns func(ctx context.Context, datasource string) ([]schema.Column, error)) *Inferrer {
	return &Inferrer{input, columns, make(chan struct{}, maxAtOnce)}
}

type requestJSON struct {
	Source json.RawMessage `json:"inputSource"`
	Kafka  object          `json:"kafka"` // a supervisor's ioConfig

	Datasource string            `json:"dataSource"`
	Replace    bool              `json:"replace"`
	TimeColumn string            `json:"timeColumn"`
	TimeFormat string            `json:"timeFormat"`
	Delimiter  string            `json:"delimiter"`
	Quoting    string            `json:"quoting"`
	SkipLines  *uint16           `json:"skipLines"`
	Decimal    string            `json:"decimal"`
	Text       []string          `json:"text"`
	Exclude    []string          `json:"exclude"`
	Types      map[string]string `json:"types"`
}

type replyJSON struct {
	Findings []string    `json:"findings"`
	Fields   []fieldJSON `json:"fields"`
	Refusal  string      `json:"refusal,omitempty"`
	Choices  []choice    `json:"choices,omitempty"`
	Table    *tableJSON  `json:"table,omitempty"`
	Spec     object      `json:"spec,omitempty"`
}

// fieldJSON is a column of the first file, with its first values that are not null.
type fieldJSON struct {
	Name   string   `json:"name"`
	Values []string `json:"values"`
}

type tableJSON struct {
	Rows       int64        `json:"rows"`
	TimeColumn string       `json:"timeColumn"`
	TimeFormat string       `json:"timeFormat"`
	First      string       `json:"firstTime"`
	Last       string       `json:"lastTime"`
	Columns    []columnJSON `json:"columns"`
}

type columnJSON struct {
	Name  string   `json:"name"`
	Type  string   `json:"type"`
	Types []string `json:"types"` // that it may be given
	// Lowered is set if TRUE and False are stored as true and false.
	Lowered bool `json:"lowered"`
}

func readRequest(r *http.Request) (request requestJSON, options Options, err error) {
	body, err := api.ReadBody(r)
	if err != nil {
		return request, options, err
	}
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.DisallowUnknownFields()
	decoder.UseNumber()
	if err := decoder.Decode(&request); err != nil {
		return request, options, fault.New(fault.Invalid, "the body: %w", err)
	}
	if source, err := input.ParseSource(request.Source); err == nil && len(source.Datasources()) > 0 {
		return request, options, fault.New(fault.Invalid, "a druid source has no files from which to infer a spec; its datasource has the types")
	}
	mark, known := map[string]string{"": "", "point": ".", "comma": ","}[request.Decimal]
	switch {
	case (request.Source == nil) == (request.Kafka == nil):
		return request, options, fault.New(fault.Invalid, "the body must have either an inputSource or kafka")
	case request.Kafka != nil && request.Replace:
		return request, options, fault.New(fault.Invalid, "a supervisor only appends, so kafka cannot go with replace")
	case request.Quoting != "" && request.Quoting != "on" && request.Quoting != "off":
		return request, options, fault.New(fault.Invalid, "quoting must be on or off; found %s", schema.Quote(request.Quoting))
	case !known:
		return request, options, fault.New(fault.Invalid, "decimal must be point or comma; found %s", schema.Quote(request.Decimal))
	}
	options = Options{
		Datasource: request.Datasource, Replace: request.Replace, TimeColumn: request.TimeColumn, TimeFormat: request.TimeFormat,
		Delimiter: request.Delimiter, DecimalMark: mark, Text: request.Text, Exclude: request.Exclude, Types: request.Types,
	}
	if request.Quoting != "" {
		options.Quoting = new(request.Quoting == "on")
	}
	if request.SkipLines != nil {
		options.SkipLines = new(int(*request.SkipLines))
	}
	return request, options, access.CallerOf(r.Context()).Require(access.WriteDatasource(request.Datasource))
}

// Serve is the handler of Path. What is wrong with the data, and not with the request, is a refusal in a reply of 200.
func (i *Inferrer) Serve(w http.ResponseWriter, r *http.Request) error {
	request, options, err := readRequest(r)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeoutCause(r.Context(), maxTime,
		fault.New(fault.Timeout, "the input could not be checked in %.0f minutes; load less at a time, or submit a task's spec", maxTime.Minutes()))
	defer cancel()
	select {
	case i.turns <- struct{}{}:
		defer func() { <-i.turns }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	reply := &replyJSON{Findings: []string{}, Fields: []fieldJSON{}}
	in := newInference(options, nil, newReporter(reply, io.Discard))
	reply.Spec, err = i.infer(ctx, in, request)
	switch kind := fault.KindOf(err); {
	case err == nil:
		reply.Table = in.describeTable()
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case kind == fault.Invalid || kind == fault.Unsupported || kind == fault.Limit:
		settled, _ := errors.AsType[doubt](err)
		reply.Refusal, reply.Choices, reply.Spec = err.Error(), settled.choices, nil
	default:
		return err
	}
	for _, column := range in.firstSample {
		field := fieldJSON{column.name, make([]string, len(column.values))}
		for row, value := range column.values {
			field.Values[row] = event.Cut(value, shownValueBytes)
		}
		reply.Fields = append(reply.Fields, field)
	}
	return api.WriteJSON(w, http.StatusOK, reply)
}

func (i *Inferrer) infer(ctx context.Context, in *inference, request requestJSON) (spec object, err error) {
	var source input.Source
	rights := []access.Right{access.ReadExternal}
	if request.Kafka == nil {
		if source, err = input.ParseSource(request.Source); err != nil {
			return nil, err
		}
		rights = source.Rights()
	}
	caller := access.CallerOf(ctx)
	if err := cmp.Or(caller.Require(rights...), schema.ValidateName("dataSource", request.Datasource)); err != nil {
		return nil, err
	}
	if caller.May(access.ReadDatasource(request.Datasource)) {
		columns, err := i.columns(ctx, request.Datasource)
		if err != nil {
			return nil, err
		}
		in.existing = typesToKeep(columns, request.Replace)
	}
	if request.Kafka != nil {
		return in.inferTopic(ctx, request.Kafka, i.input().Policy)
	}
	return in.inferSource(ctx, i.input(), source, request.Source)
}

// Write takes one finding from a reporter.
func (r *replyJSON) Write(line []byte) (int, error) {
	if len(r.Findings) < maxFindings {
		r.Findings = append(r.Findings, strings.TrimSuffix(string(line), "\n"))
	} else {
		r.Findings[maxFindings-1] = "There are more findings than can be shown."
	}
	return len(line), nil
}

func (in *inference) describeTable() *tableJSON {
	t := &in.table
	described := &tableJSON{
		Rows: t.rows, TimeColumn: t.timeColumn, TimeFormat: t.timeFormat, Columns: []columnJSON{},
		First: schema.FormatTime(t.span.Start, time.UTC), Last: schema.FormatTime(t.span.End-1, time.UTC),
	}
	for _, column := range t.columns {
		c := columnJSON{Name: column.Name, Type: column.Type.SQLName(), Lowered: t.conversions[column.Name] == lowering}
		for _, fitting := range in.typesFor(column.Name) {
			c.Types = append(c.Types, fitting.SQLName())
		}
		if !slices.Contains(c.Types, c.Type) { // the datasource's own
			c.Types = append(c.Types, c.Type)
		}
		described.Columns = append(described.Columns, c)
	}
	return described
}
