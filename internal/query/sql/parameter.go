package sql

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"github.com/ovate/ovate/internal/fault"
	"github.com/ovate/ovate/internal/schema"
	"github.com/ovate/ovate/internal/vector"
)

// parameter is the value of a question mark. It stays as text until its type is known, so that
// a long keeps every digit.
type parameter struct {
	Type  string          `json:"type"`
	Value json.RawMessage `json:"value"`
}

func (b *binder) parameter(index int) (vector.Value, error) {
	value, err := b.readParameter(b.parameters[index])
	if err != nil {
		return value, fmt.Errorf("parameter %d: %w", index+1, err)
	}
	return value, nil
}

func (b *binder) readParameter(p parameter) (vector.Value, error) {
	text, typeName := string(p.Value), strings.ToUpper(p.Type)
	isNull := text == "" || text == "null"
	if isNull && (typeName == "" || typeName == "NULL") {
		return vector.NullValue(schema.Null), nil
	}
	if typeName == "" {
		return vector.Value{}, fault.New(fault.Invalid, "it needs a type, such as VARCHAR or BIGINT")
	}
	if typeName == "ARRAY" {
		return arrayParameter(p.Value, isNull)
	}
	t, err := findType(typeName)
	if err != nil || isNull {
		return vector.NullValue(t.held), err
	}
	isString := json.Unmarshal(p.Value, &text) == nil
	if isString && t.held.IsTime() {
		millis, err := schema.ParseTimeOrMillis(text, b.env.Zone)
		if err = cmp.Or(err, checkLookalike(vector.StringValue(text))); err != nil {
			return vector.Value{}, err
		}
		return b.castValue(vector.TimestampValue(millis), t.held)
	}
	value, ok := parseScalar(text, t.held)
	if !ok || !isString && strings.ContainsAny(text, "[{") {
		return value, fault.New(fault.Invalid, "%.60s is not a %s", p.Value, typeName)
	}
	if err := checkLookalike(value); err != nil && t.held.IsTime() {
		return value, err
	}
	return b.castValue(value, t.held)
}

// arrayParameter gives an array the narrowest type that suits its elements.
func arrayParameter(raw json.RawMessage, isNull bool) (vector.Value, error) {
	if isNull {
		return vector.NullValue(schema.LongArray), nil
	}
	text, err := new(vector.JSONParser).Append(nil, raw)
	if err != nil || !vector.IsJSONArray(text) {
		return vector.Value{}, fault.New(fault.Invalid, "%.60s is not an ARRAY", raw)
	}
	var shape vector.JSONShape
	var array vector.Vector
	shape.Add(text)
	vector.Cast(vector.Of(schema.JSON, vector.Value{Text: string(text)}), schema.ArrayOf(shape.Widest().Element()), &array)
	return array.Value(0), nil
}

// parseScalar reads text as a value that converts to t. Unlike CAST, it drops no fraction.
func parseScalar(text string, t schema.Type) (value vector.Value, ok bool) {
	switch {
	case t == schema.String:
		return vector.StringValue(text), true
	case t == schema.Boolean:
		truth, err := strconv.ParseBool(text)
		return vector.BooleanValue(truth), err == nil
	case t.IsFloating():
		x, ok := vector.ParseDouble([]byte(text))
		return vector.DoubleValue(x), ok
	}
	n, remainder, fits := vector.ParseTruncated([]byte(text))
	return vector.LongValue(n), fits && remainder == 0
}
