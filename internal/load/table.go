package load

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/ovate/ovate/internal/input"
	"github.com/ovate/ovate/internal/schema"
)

// object is a part of a spec.
type object = map[string]any

// table is what some files have been found to hold.
type table struct {
	files      []*file // those with rows
	rows       int64
	timeColumn string
	timeFormat string
	span       schema.Interval
	columns    []schema.Column // besides the time
	widened    []*fit          // from integers to doubles
	// conversions has expressions by column, in which %[1]s stands for the field.
	conversions map[string]string
}

func (t *table) describe(report *reporter) {
	report.say("Time: column %q, format %q, from %s to %s.", t.timeColumn, t.timeFormat,
		schema.FormatTime(t.span.Start, time.UTC), schema.FormatTime(t.span.End-1, time.UTC))
	columns := []string{schema.TimeColumn + " " + schema.Timestamp.SQLName()}
	for _, column := range t.columns {
		columns = append(columns, column.Name+" "+column.Type.FullSQLName())
	}
	report.say("Columns: %s.", strings.Join(columns, ", "))
}

// segmentGranularity returns the finest chunks of time that are few, or else well filled.
func (t *table) segmentGranularity() string {
	const fewChunks, wellFilled = 40, 500_000
	days := (t.span.End - t.span.Start) / (24 * time.Hour).Milliseconds()
	for _, choice := range []struct {
		name string
		days int64
	}{{"day", 1}, {"month", 30}, {"year", 365}} {
		if chunks := days/choice.days + 1; chunks <= fewChunks || t.rows/chunks >= wellFilled {
			return choice.name
		}
	}
	return "all"
}

// taskSpec returns the task that stores the table, given an upload of each of its files.
func (t *table) taskSpec(options Options, uploads []input.Upload) ([]byte, error) {
	files := make([]input.UploadedFile, len(t.files))
	for i, file := range t.files {
		format, err := json.Marshal(file.format)
		if err != nil {
			return nil, err
		}
		files[i] = input.UploadedFile{ID: uploads[i].ID, Name: file.name, Folders: file.folders, Format: format}
	}
	spec, err := t.task(options, object{"inputSource": object{"type": "upload", "uploads": files}})
	if err != nil {
		return nil, err
	}
	return json.Marshal(spec)
}

// task completes an ioConfig that says where the table's files are.
func (t *table) task(options Options, ioConfig object) (object, error) {
	ioConfig["type"], ioConfig["appendToExisting"], ioConfig["dropExisting"] = "index_parallel", !options.Replace, options.Replace
	dataSchema, err := t.dataSchema(options)
	return object{"type": "index_parallel", "spec": object{"dataSchema": dataSchema, "ioConfig": ioConfig}}, err
}

// dimensionOf returns a dimension whose values a table shows under the column's type.
func dimensionOf(column schema.Column) object {
	switch t := column.Type.Untimed(); {
	case t.IsInteger():
		return object{"name": column.Name, "type": schema.Long.String()}
	case t.IsArray():
		return object{"name": column.Name, "type": "auto", "castToType": t.NativeName()}
	case t == schema.String || t.IsSketch(): // a sketch gets only nulls
		// The default would sort a row's values.
		return object{"name": column.Name, "type": schema.String.String(), "multiValueHandling": "array"}
	default:
		return object{"name": column.Name, "type": t.String()}
	}
}

func (t *table) dataSchema(options Options) (object, error) {
	dimensions, transforms := make([]object, len(t.columns)), []object{}
	for i, column := range t.columns {
		dimensions[i] = dimensionOf(column)
		if conversion, converts := t.conversions[column.Name]; converts {
			quoted, err := json.Marshal(column.Name) // an expression's names have JSON's escapes
			if err != nil {
				return nil, err
			}
			transforms = append(transforms, object{"type": "expression", "name": column.Name, "expression": fmt.Sprintf(conversion, quoted)})
		}
	}
	granularity := object{"segmentGranularity": t.segmentGranularity(), "queryGranularity": "none", "rollup": false}
	if options.Replace {
		granularity["intervals"] = []schema.Interval{schema.Eternity}
	}
	dimensionsSpec := object{"dimensions": dimensions, "dimensionExclusions": options.Exclude}
	if t.files[0].topic != nil { // its later records may have other fields, and span any time
		dimensionsSpec["useSchemaDiscovery"], granularity["segmentGranularity"] = true, "day"
	}
	return object{
		"dataSource":      options.Datasource,
		"timestampSpec":   object{"column": t.timeColumn, "format": t.timeFormat},
		"transformSpec":   object{"transforms": transforms},
		"dimensionsSpec":  dimensionsSpec,
		"granularitySpec": granularity,
	}, nil
}
