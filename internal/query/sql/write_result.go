package sql

import (
	"io"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/ovate/ovate/internal/fault"
	"github.com/ovate/ovate/internal/query/plan"
	"github.com/ovate/ovate/internal/query/sql/syntax"
	"github.com/ovate/ovate/internal/schema"
	"github.com/ovate/ovate/internal/vector"
)

// Result is a query whose rows leave the server.
type Result struct {
	Plan     plan.Node
	Columns  []schema.Column // with distinct names
	SQLTypes []string
	Zone     *time.Location
}

// Select is a query whose rows go into its task's report.
type Select struct{ Result }

// Export is a query whose rows go into files.
type Export struct {
	Result
	Location    string // a directory or a URL
	Parquet     bool   // or else CSV
	RowsPerFile int64

	formulas formulaChoice
}

func (r *Result) shown() plan.Node { return r.Plan }

func (b *binder) resultOf(rows relation) Result {
	result := Result{Plan: rows.node, Zone: b.env.Zone}
	for i, name := range distinctNames(rows.fields) {
		result.Columns = append(result.Columns, schema.Column{Name: name, Type: rows.fields[i].Type})
		result.SQLTypes = append(result.SQLTypes, rows.fields[i].sqlType())
	}
	return result
}

func (b *binder) selectToReport(q *syntax.Query) (*Select, error) {
	if to := b.request.context.Text("selectDestination", "taskReport"); !strings.EqualFold(to, "taskReport") {
		return nil, errorAt(q, fault.Unsupported, "the selectDestination %q is not supported; use taskReport, or export the rows with INSERT INTO EXTERN", to)
	}
	finalize, err := b.request.context.Bool("finalizeAggregations", true)
	if err != nil {
		return nil, err
	}
	if !finalize {
		b.leaveUnfinalized(q)
	}
	rows, err := b.result(q)
	return &Select{b.resultOf(rows)}, err
}

func (b *binder) export(node *syntax.Export) (export *Export, err error) {
	export = &Export{Parquet: node.Format.Text == "PARQUET"}
	rowsPerFile := int64(100_000) // Druid's, which is too few for a columnar file
	if export.Parquet {
		rowsPerFile = 5_000_000
	} else if node.Format.Text != "CSV" {
		return nil, errorAt(node.Format, fault.Unsupported, "the export format %.60s is not supported; use CSV or PARQUET", node.Format.Text)
	}
	if export.RowsPerFile, err = b.positiveSetting("rowsPerPage", rowsPerFile); err != nil {
		return nil, err
	}
	if export.formulas, err = b.formulaChoice(); err != nil {
		return nil, err
	}
	if export.Location, err = b.destination(node.To); err != nil {
		return nil, fault.Locate(err, node.To.Position())
	}
	rows, err := b.query(node.Query, nil)
	if err == nil {
		rows, err = b.request.finalizeSketches(rows)
	}
	export.Result = b.resultOf(rows)
	return export, err
}

func (b *binder) destination(to *syntax.TableFunction) (string, error) {
	parameters, known := map[string][]string{
		"": {"path"}, "LOCAL": {"exportPath"}, "HDFS": {"path"}, "S3": {"bucket", "prefix"},
	}[to.Name]
	if !known {
		return "", fault.New(fault.Unsupported, "exporting to %.60s is not supported; use local, hdfs or s3", to.Name)
	}
	given, err := b.arguments(to, parameters)
	if err != nil {
		return "", err
	}
	texts := make([]string, len(parameters))
	for i, name := range parameters {
		if value, found := given[name]; !found || value.Type != schema.String {
			return "", fault.New(fault.Invalid, "the destination needs the argument %s, as a string", name)
		}
		texts[i] = given[name].Text
	}
	switch {
	case to.Name == "S3":
		return (&url.URL{Scheme: "s3", Host: texts[0], Path: "/" + strings.TrimPrefix(texts[1], "/")}).String(), nil
	case to.Name == "HDFS" && strings.HasPrefix(texts[0], "/"):
		return (&url.URL{Scheme: "hdfs", Path: texts[0]}).String(), nil
	}
	return texts[0], nil
}

// RowWriter writes the rows of a Result.
type RowWriter struct{ rows *rowWriter }

// Write adds some rows.
func (w RowWriter) Write(rows *vector.Batch) error { return w.rows.writeBatch(rows) }

// Close ends the text, and leaves the writer under it open.
func (w RowWriter) Close() error { return w.rows.finish() }

// NewJSON starts a list of rows as a task's report has them, in which times are milliseconds.
func (r *Result) NewJSON(w io.Writer) RowWriter {
	fields := fieldsOf(r.Columns)
	for i := range fields {
		if fields[i].Type.IsTime() {
			fields[i].Type = schema.Long
		}
	}
	array := formats[slices.IndexFunc(formats, func(f *format) bool { return f.name == "array" })]
	return RowWriter{newRowWriter(w, array, fields, r.Zone)}
}
