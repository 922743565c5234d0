// Package schema holds the concepts that every other package shares: column types, time
// intervals, granularities and names. Times are milliseconds since 1970-01-01T00:00:00Z.
package schema

import (
	"fmt"
	"strings"
)

// TimeColumn is the name of every table's primary timestamp. It is never null.
const TimeColumn = "__time"

// Type is the type of a column or an expression. Every type is nullable.
type Type uint8

// The types. Null, Boolean, Timestamp and Date are held as a Long.
const (
	Null Type = iota // the type of a bare NULL
	Boolean
	Long
	Timestamp
	Date
	Float
	Double
	String
	MultiString // Druid's multi-value string: a row holds any number of strings
	JSON        // held as a String is: the canonical text of a value other than null
	LongArray   // an array's elements may be null, and an empty array is not null
	FloatArray
	DoubleArray
	StringArray
	JSONArray // only queries compute one; a table holds an array of arrays or objects as JSON

	// A first or last metric is a value with a time, held as a String is.
	TimedLong
	TimedFloat
	TimedDouble
	TimedString

	// A sketch is held as a String is, in its serialised form.
	HLLSketch
	ThetaSketch
	QuantilesSketch
	HyperUnique
)

var typeNames = [...]struct{ own, native, sql string }{
	Null:        {"null", "STRING", "NULL"},
	Boolean:     {"boolean", "LONG", "BOOLEAN"},
	Long:        {"long", "LONG", "BIGINT"},
	Timestamp:   {"timestamp", "LONG", "TIMESTAMP"},
	Date:        {"date", "LONG", "DATE"},
	Float:       {"float", "FLOAT", "FLOAT"},
	Double:      {"double", "DOUBLE", "DOUBLE"},
	String:      {"string", "STRING", "VARCHAR"},
	MultiString: {"multi-string", "STRING", "VARCHAR"},
	JSON:        {"json", "COMPLEX<json>", "COMPLEX<json>"},
	LongArray:   {"long-array", "ARRAY<LONG>", "ARRAY"},
	FloatArray:  {"float-array", "ARRAY<FLOAT>", "ARRAY"},
	DoubleArray: {"double-array", "ARRAY<DOUBLE>", "ARRAY"},
	StringArray: {"string-array", "ARRAY<STRING>", "ARRAY"},
	JSONArray:   {"json-array", "ARRAY<COMPLEX<json>>", "ARRAY"},

	TimedLong:   {"timed-long", "COMPLEX<serializablePairLongLong>", "COMPLEX<serializablePairLongLong>"},
	TimedFloat:  {"timed-float", "COMPLEX<serializablePairLongFloat>", "COMPLEX<serializablePairLongFloat>"},
	TimedDouble: {"timed-double", "COMPLEX<serializablePairLongDouble>", "COMPLEX<serializablePairLongDouble>"},
	TimedString: {"timed-string", "COMPLEX<serializablePairLongString>", "COMPLEX<serializablePairLongString>"},

	HLLSketch:       {"hll-sketch", "COMPLEX<HLLSketch>", "COMPLEX<HLLSketch>"},
	ThetaSketch:     {"theta-sketch", "COMPLEX<thetaSketch>", "COMPLEX<thetaSketch>"},
	QuantilesSketch: {"quantiles-sketch", "COMPLEX<quantilesDoublesSketch>", "COMPLEX<quantilesDoublesSketch>"},
	HyperUnique:     {"hyper-unique", "COMPLEX<hyperUnique>", "COMPLEX<hyperUnique>"},
}

func (t Type) String() string { return typeNames[t].own }

// NativeName returns the type's name in Druid's native API.
func (t Type) NativeName() string { return typeNames[t].native }

// SQLName returns the type's name in Druid SQL.
func (t Type) SQLName() string { return typeNames[t].sql }

// FullSQLName is SQLName with the type of an array's elements, as CAST takes it.
func (t Type) FullSQLName() string {
	if t.IsArray() {
		return t.Element().SQLName() + " ARRAY"
	}
	return t.SQLName()
}

// MarshalText gives the name under which a type is stored, which outlives its number.
func (t Type) MarshalText() ([]byte, error) { return []byte(t.String()), nil }

// UnmarshalText is the inverse of MarshalText.
func (t *Type) UnmarshalText(text []byte) error {
	for candidate, names := range typeNames {
		if names.own == string(text) {
			*t = Type(candidate)
			return nil
		}
	}
	return fmt.Errorf("unknown column type %q", text)
}

// IsInteger reports whether values of the type are held as int64.
func (t Type) IsInteger() bool { return t <= Date }

// IsFloating reports whether values of the type are held as float64.
func (t Type) IsFloating() bool { return t == Float || t == Double }

// IsTime reports whether the type is Timestamp or Date.
func (t Type) IsTime() bool { return t == Timestamp || t == Date }

// IsText reports whether the type is String or MultiString.
func (t Type) IsText() bool { return t == String || t == MultiString }

// IsNumeric reports whether values of the type are held as int64 or float64.
func (t Type) IsNumeric() bool { return t <= Double }

// IsScalar reports whether a value of the type is one number or one string.
func (t Type) IsScalar() bool { return t <= String }

// IsCoded reports whether values of the type are held as codes into a dictionary.
func (t Type) IsCoded() bool { return t == String || t == JSON || t >= TimedLong }

// IsTimed reports whether a value of the type has a time with it.
func (t Type) IsTimed() bool { return t >= TimedLong && t <= TimedString }

// Untimed returns the type of the value in a timed one. Any other type is its own.
func (t Type) Untimed() Type {
	if t.IsTimed() {
		return [...]Type{Long, Float, Double, String}[t-TimedLong]
	}
	return t
}

// TimedOf returns the type that holds a scalar value with a time.
func TimedOf(value Type) Type {
	if value.IsInteger() {
		return TimedLong
	}
	return TimedFloat + value - Float
}

// IsSketch reports whether the type is one of the sketches.
func (t Type) IsSketch() bool { return t >= HLLSketch }

// ComplexName returns what Druid calls a COMPLEX type, such as thetaSketch.
func (t Type) ComplexName() string {
	return strings.TrimSuffix(strings.TrimPrefix(t.NativeName(), "COMPLEX<"), ">")
}

// ParseSketchName reads the name of a sketch, or of an aggregator that makes one.
func ParseSketchName(name string) (Type, bool) {
	switch name {
	case "HLLSketch", "HLLSketchBuild", "HLLSketchMerge":
		return HLLSketch, true
	case "thetaSketch", "thetaSketchBuild", "thetaSketchMerge":
		return ThetaSketch, true
	case "quantilesDoublesSketch", "quantilesDoublesSketchMerge":
		return QuantilesSketch, true
	case "hyperUnique":
		return HyperUnique, true
	}
	return Null, false
}

// IsArray reports whether the type is one of the arrays, which MultiString is not.
func (t Type) IsArray() bool { return t >= LongArray && t <= JSONArray }

// IsList reports whether values of the type are held as offsets and elements.
func (t Type) IsList() bool { return t == MultiString || t.IsArray() }

// Element returns the type of a list's elements. Any other type is its own.
func (t Type) Element() Type {
	switch t {
	case LongArray:
		return Long
	case FloatArray:
		return Float
	case DoubleArray:
		return Double
	case StringArray, MultiString:
		return String
	case JSONArray:
		return JSON
	default:
		return t
	}
}

// ArrayOf returns the type of an array that holds values of a type. Truths and times become longs
// there, and lists become JSON.
func ArrayOf(element Type) Type {
	switch {
	case element.IsInteger():
		return LongArray
	case element == Float:
		return FloatArray
	case element == Double:
		return DoubleArray
	case element == String:
		return StringArray
	}
	return JSONArray
}

// ParseSQLType returns the first type that has an SQLName, or Null and false.
func ParseSQLType(name string) (Type, bool) {
	for t := Boolean; t <= HyperUnique; t++ {
		if t.SQLName() == name {
			return t, true
		}
	}
	return Null, false
}

// ParseNativeType reads the name of a type in Druid's native API, in any case.
func ParseNativeType(name string) (Type, bool) {
	for _, t := range []Type{Long, Float, Double, String, JSON, LongArray, FloatArray, DoubleArray, StringArray, JSONArray} {
		if strings.EqualFold(name, t.NativeName()) || t.IsArray() && strings.EqualFold(name, t.Element().NativeName()+"_ARRAY") {
			return t, true
		}
	}
	return Null, false
}

// Widest returns the type under which a table shows a column that is a in one segment and b
// in another: the least restrictive of the two.
func Widest(a, b Type) Type {
	switch {
	case a == b || b == Null:
		return a
	case a == Null:
		return b
	case a.IsSketch() || b.IsSketch():
		return max(a, b)
	case a.IsTimed() || b.IsTimed():
		value := Widest(a.Untimed(), b.Untimed())
		if value.IsScalar() {
			return TimedOf(value)
		}
		return value
	case a == JSON || b == JSON:
		return JSON
	case a.IsArray() || b.IsArray():
		return ArrayOf(Widest(a.Element(), b.Element()))
	case a.IsText() || b.IsText():
		return max(a, b)
	case a.IsFloating() || b.IsFloating():
		return Double
	}
	return Long
}

// MaxExactLong is the size up to which a double holds every long. A long past it is called huge.
const MaxExactLong = 1 << 53

// IsHugeLong reports whether a double might round n.
func IsHugeLong(n int64) bool { return n > MaxExactLong || n < -MaxExactLong }

// Keeping returns the type under which to store values whose widest type is t. Huge longs among
// doubles make it text, the only type that holds both exactly.
func (t Type) Keeping(hugeLong bool) Type {
	if hugeLong && t.Element() == Double {
		return Widest(t, String)
	}
	return t
}

// Column is a named, typed column of a table or a result.
type Column struct {
	Name string `json:"name"`
	Type Type   `json:"type"`
	// Path, which only a scan sets, makes the values those at a JSON path within the column.
	Path string `json:"-"`
}

// Metric records how a rolled-up column was aggregated, in the words of Druid's metricsSpec.
type Metric struct {
	Name       string `json:"name"`
	Aggregator string `json:"aggregator"` // such as "longSum"
	Field      string `json:"field,omitempty"`
	Size       int    `json:"size,omitempty"` // of a sketch
}
