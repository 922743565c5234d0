package load

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"regexp"
	"slices"
	"sync/atomic"

	"github.com/ovate/ovate/internal/fault"
	"github.com/ovate/ovate/internal/input"
	"github.com/ovate/ovate/internal/schema"
	"github.com/ovate/ovate/internal/vector"
)

// fit is how the files' values go into a column of the datasource. Stored under any other type,
// they would widen the column, and so change what queries say of the rows that it has.
type fit struct {
	name string
	held schema.Type

	// A value is spelt if the task must convert it first: a truth in a column of numbers, or an
	// array within text. One expression cannot take both those and plain values, JSON's numbers aside.
	spelt    *example
	hasPlain bool
	fraction *example // the first in a column of integers
	hasHuge  bool     // an integer that a double would round
	readings []timeReading
	times    int64 // that they have read
}

// fileFit is the check of one file's column.
type fileFit struct {
	*fit
	style  numberStyle
	format string
}

// needsFit reports whether a column's values must take the type that it has in the datasource.
// Text and JSON hold anything.
func (in *inference) needsFit(name string) bool {
	held, chosen := in.existing[name], in.options.Types[name]
	if held == schema.Null || held.IsText() || held == schema.JSON || name == schema.TimeColumn {
		return false
	}
	return held.IsSketch() || !in.foundAsText[name] && (chosen == "" || chosen == held.SQLName())
}

// holdsAsTheyAre reports whether values of some kinds need no closer look to be stored as a type.
func holdsAsTheyAre(held schema.Type, kinds valueKinds) bool {
	allowed := map[schema.Type]valueKinds{
		schema.Long: integerValues | hugeValues, schema.Float: floatValues, schema.Double: integerValues | floatValues | doubleValues,
	}[held]
	return kinds&^allowed == 0
}

// fitColumns checks a file's columns against the datasource's. It reads the file again only for
// those of which the survey does not say enough.
func (in *inference) fitColumns(ctx context.Context, f *file, found *survey, style numberStyle) error {
	var request input.Request
	var checks []*fileFit
	for _, name := range found.names() {
		column, stored := found.columns[name], f.format.NameOf(name)
		if !in.needsFit(stored) {
			continue
		}
		if in.fits[stored] == nil {
			in.fits[stored] = &fit{name: stored, held: in.existing[stored]}
			if in.existing[stored].IsTime() {
				in.fits[stored].readings = timeReadings(in.time.spellings[0])
			}
		}
		check, kinds := &fileFit{fit: in.fits[stored], format: f.format.Type}, column.kindsUnder(style, in.options)
		if holdsAsTheyAre(check.held, kinds) {
			check.hasPlain, check.hasHuge = check.hasPlain || kinds != 0 && check.format != "json", check.hasHuge || kinds&hugeValues != 0
			continue
		}
		if isNumber(check.held.Untimed()) && kinds&textValues == 0 {
			check.style = style
		} else if misfit := column.misfits[style]; isNumber(check.held) && misfit != nil && !isTruth([]byte(misfit.text)) {
			return check.refuse(misfit, "")
		}
		checks = append(checks, check)
		request.Fields = append(request.Fields, input.Field{Name: name, Hint: schema.String, Structured: true})
	}
	if len(checks) == 0 {
		return nil
	}
	asWritten := *f
	asWritten.format.Renames, asWritten.format.DecimalMark = nil, ""
	env := input.Env{BytesRead: new(atomic.Int64)} // one worker, so that batches come in order
	defer in.report.track("Checking the types of "+f.name, env.BytesRead, f.size)()
	return asWritten.read(ctx, env, request, func(rows *input.Rows) error {
		for i, check := range checks {
			if misfit := check.add(rows, rows.Batch.Columns[i]); misfit != nil {
				return check.refuse(misfit, "")
			}
		}
		return nil
	})
}

func isNumber(t schema.Type) bool { return t == schema.Long || t.IsFloating() }

// add checks the values of a batch, and returns the first that does not fit.
func (c *fileFit) add(rows *input.Rows, values *vector.Vector) *example {
	var text []byte
	for row := range values.Len() {
		if values.IsNull(row) {
			continue
		}
		isNested := false
		if values.Type == schema.String {
			text = append(text[:0], values.Text(row)...)
		} else {
			text, isNested = plainText(text[:0], vector.AppendJSON(nil, values, row))
		}
		here := func() *example { return &example{place: rows.Place(row), text: string(text)} }
		var fits bool
		switch {
		case c.held.IsArray():
			fits = c.addArray(text, isNested, here)
		case isNested, c.held.IsSketch():
		case len(text) == 0: // null, but a task takes it for a missing number only in a delimited file
			fits = !isNumber(c.held.Untimed()) || c.format == "csv" || c.format == "tsv"
		case c.held.IsTime():
			fits = c.addTime(string(text), values.Type == schema.Timestamp)
		case c.held == schema.TimedString: // the pair that a query shows would be taken for its value
			fits = !timedPair.Match(text)
		case isTruth(text):
			if fits = true; c.spelt == nil {
				c.spelt = here()
			}
		case c.held == schema.Boolean:
			n, dropped, ok := vector.ParseTruncated(text)
			fits = ok && dropped == 0 && (n == 0 || n == 1) && classify(text) != textValues
		default:
			c.hasPlain, fits = c.hasPlain || c.format != "json", c.addNumber(text, here)
		}
		if !fits {
			return here()
		}
	}
	return nil
}

var timedPair = regexp.MustCompile(`^\{"lhs":.*,"rhs":.*\}$`)

// plainText appends a JSON value, without its quotes if it is a string, and reports whether it is
// an array or an object.
func plainText(dst, value []byte) (text []byte, isNested bool) {
	if value[0] == '"' {
		text, _ = vector.AppendUnquoted(dst, value)
		return text, false
	}
	return append(dst, value...), vector.IsJSONArray(value) || vector.IsJSONObject(value)
}

// addNumber reports whether text is a number that the column keeps. Integers may widen to doubles.
func (c *fileFit) addNumber(text []byte, here func() *example) bool {
	if c.style != plainStyle {
		if plain, ok := input.AppendPlainNumber(nil, text, decimalMarks[c.style][0]); ok {
			text = plain
		}
	}
	kind := classify(text)
	x, _ := vector.ParseDouble(text)
	switch held := c.held.Untimed().Element(); {
	case kind == textValues:
		return false
	case held == schema.Long:
		_, dropped, ok := vector.ParseTruncated(text)
		if (!ok || dropped != 0) && c.fraction == nil {
			c.fraction = here()
		}
		c.hasHuge = c.hasHuge || kind == hugeValues
		return true
	case kind == hugeValues:
		return false
	case held == schema.Float:
		shown, _ := vector.ParseDouble(vector.AppendDouble(nil, float64(float32(x)), 32))
		return shown == x || float64(float32(x)) == x || math.IsNaN(x)
	}
	return true
}

// addArray takes an array, text that spells one as a query's reply does, or a single value.
func (c *fileFit) addArray(text []byte, isNested bool, here func() *example) bool {
	if isNested || !vector.IsJSONArray(text) || !json.Valid(text) {
		c.hasPlain = true
	} else if isNested = true; c.spelt == nil {
		c.spelt = here()
	}
	if !isNested {
		return c.held == schema.StringArray || c.addNumber(text, here)
	}
	var elements []json.RawMessage
	if json.Unmarshal(text, &elements) != nil {
		return false
	}
	return !slices.ContainsFunc(elements, func(element json.RawMessage) bool {
		if word := string(element); word == "null" || word == "true" || word == "false" {
			return false
		}
		text, isNested := plainText(nil, element)
		return isNested || c.held != schema.StringArray && !c.addNumber(text, here)
	})
}

// refuse names a value that the column cannot take, and perhaps the circumstance.
func (c *fit) refuse(value *example, circumstance string) error {
	found := fmt.Sprintf("%s: column %q is %s in the datasource, and cannot hold %s%s", value.place, c.name, c.held.FullSQLName(), schema.Quote(value.text), circumstance)
	switch {
	case c.held.IsSketch():
		return fault.New(fault.Invalid, "%s; leave it out with --exclude %q, or write the sketches with a task's spec or SQL", found, c.name)
	case c.held == schema.Float:
		found += " exactly; correct the files, make it a DOUBLE with ALTER TABLE"
	default:
		found += "; correct the files, leave it out with --exclude"
	}
	return doubt{fault.New(fault.Invalid, "%s, or let the column become text with --text %q", found, c.name), []choice{{"text", c.name}}}
}

const besideHugeIntegers = " beside integers that a DOUBLE would round"

// settle returns the column's type, and the expression that converts its values if they need one.
// In that, %[1]s stands for the field.
func (c *fit) settle(timeFormat string, report *reporter) (t schema.Type, expression string, err error) {
	switch t = c.held; {
	case t.IsTime():
		expression, err = c.timeExpression(timeFormat)
		return t, expression, err
	case c.spelt != nil && c.hasPlain:
		return t, "", c.refuse(c.spelt, " among values that are written otherwise")
	case c.fraction != nil && c.hasHuge:
		return t, "", c.refuse(c.fraction, besideHugeIntegers)
	case c.fraction != nil:
		t = schema.Widest(t, schema.Double)
		report.say("Column %q widens from %s to %s, to keep its fractions.", c.name, c.held.FullSQLName(), t.FullSQLName())
	}
	switch {
	case c.spelt != nil && t.IsArray():
		expression = "parse_json(%[1]s)"
	case c.spelt != nil || t == schema.Boolean:
		expression = "lower(" + unlessEmpty + ")" // a task stores true and false as 1 and 0
	}
	return t, expression, nil
}

// unlessEmpty is a field as text, or null if that is empty.
const unlessEmpty = `if(cast(%[1]s, 'STRING') == '', null, cast(%[1]s, 'STRING'))`
