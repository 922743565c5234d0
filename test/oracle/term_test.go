package oracle

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// term is an expression, both as SQL and as what it should give.
type term struct {
	sql    string
	eval   func(row) any
	native any // the same condition as a native filter, if it has one
}

type object = map[string]any

// generator draws terms. Their constants come from the rows, so that comparisons often match.
type generator struct {
	*rand.Rand
	rows   []row // of the table that a term reads
	tables map[string][]row
}

func column(name string) term {
	return term{sql: `"` + name + `"`, eval: func(r row) any { return r[name] }}
}

func constant(value any) term {
	t := term{sql: "NULL", eval: func(row) any { return value }}
	switch value := value.(type) {
	case int64:
		t.sql = strconv.FormatInt(value, 10)
	case float64:
		t.sql = strconv.FormatFloat(value, 'e', -1, 64)
	case string:
		t.sql = "'" + value + "'"
	}
	return t
}

// strict applies a function that gives null for a null argument.
func strict(format string, f func(args ...any) any, args ...term) term {
	texts := make([]any, len(args))
	for i, arg := range args {
		texts[i] = arg.sql
	}
	return term{sql: fmt.Sprintf(format, texts...), eval: func(r row) any {
		values := make([]any, len(args))
		for i, arg := range args {
			if values[i] = arg.eval(r); values[i] == nil {
				return nil
			}
		}
		return f(values...)
	}}
}

// compare orders two values of one type, null first.
func compare(a, b any) int {
	switch {
	case a == nil && b == nil:
		return 0
	case a == nil:
		return -1
	case b == nil:
		return 1
	}
	switch a := a.(type) {
	case int64:
		return cmp.Compare(a, b.(int64))
	case float64:
		return cmp.Compare(a, b.(float64))
	}
	return strings.Compare(a.(string), b.(string))
}

// long draws an integer that is small enough to add and multiply.
func (g generator) long(depth int) term {
	if depth == 0 {
		return column(pick(g.Rand, "n", "n", "tenant", "id"))
	}
	switch g.IntN(7) {
	case 0:
		return strict("(%s + %s)", func(v ...any) any { return v[0].(int64) + v[1].(int64) }, g.long(depth-1), g.long(depth-1))
	case 1:
		return strict("(%s * %s)", func(v ...any) any { return v[0].(int64) * v[1].(int64) }, g.long(depth-1), column("n"))
	case 2:
		return strict("MOD(%s, %s)", func(v ...any) any { return v[0].(int64) % v[1].(int64) }, g.long(depth-1), constant(1+g.Int64N(9)))
	case 3:
		return strict("STRLEN(%s)", func(v ...any) any { return int64(utf8.RuneCountInString(v[0].(string))) }, column(pick(g.Rand, "name", "name", "note")))
	case 4:
		return g.conditional(depth, g.long)
	case 5: // the guard must keep the division from its zeroes
		n := column("n")
		return term{sql: `CASE WHEN "n" <> 0 THEN 1000 / "n" END`, eval: func(r row) any {
			if divisor, ok := n.eval(r).(int64); ok && divisor != 0 {
				return 1000 / divisor
			}
			return nil
		}}
	}
	return g.long(0)
}

func (g generator) double(depth int) term {
	if depth == 0 || g.IntN(2) == 0 {
		return column(pick(g.Rand, "price", "raw"))
	}
	return strict("(%s * %s)", func(v ...any) any { return v[0].(float64) * float64(v[1].(int64)) }, g.double(depth-1), g.long(depth-1))
}

func (g generator) text(depth int) term {
	if depth == 0 {
		return column(pick(g.Rand, "word", "word", "name", "name", "drift", "note", "link"))
	}
	switch g.IntN(6) {
	case 0:
		return strict("UPPER(%s)", func(v ...any) any { return strings.ToUpper(v[0].(string)) }, g.text(depth-1))
	case 1:
		return strict("(%s || %s)", func(v ...any) any { return v[0].(string) + v[1].(string) }, g.text(depth-1), g.text(0))
	case 2:
		return g.conditional(depth, g.text)
	case 3:
		a, b := g.text(depth-1), constant(pick(g.Rand, words...))
		return term{sql: fmt.Sprintf("COALESCE(%s, %s)", a.sql, b.sql), eval: func(r row) any { return cmp.Or(a.eval(r), b.eval(r)) }}
	}
	return g.text(0)
}

func (g generator) conditional(depth int, branch func(int) term) term {
	when, then, otherwise := g.condition(depth-1), branch(depth-1), branch(depth-1)
	return term{sql: fmt.Sprintf("CASE WHEN %s THEN %s ELSE %s END", when.sql, then.sql, otherwise.sql), eval: func(r row) any {
		if when.eval(r) == true {
			return then.eval(r)
		}
		return otherwise.eval(r)
	}}
}

func (g generator) scalar(depth int) term {
	switch g.IntN(8) {
	case 0:
		return column("wide")
	case 1:
		return g.double(depth)
	case 2:
		step := pick(g.Rand, int64(60), 3600, 86400)
		return strict(fmt.Sprintf("TIMESTAMP_TO_MILLIS(TIME_FLOOR(%%s, 'PT%dS'))", step), func(v ...any) any {
			return v[0].(int64) - v[0].(int64)%(step*1000)
		}, column("__time"))
	case 3, 4:
		return g.long(depth)
	}
	return g.text(depth)
}

// sample draws a value that a term has in some row, or one just beside it.
func (g generator) sample(of term) any {
	for range 100 {
		switch value := of.eval(pick(g.Rand, g.rows...)).(type) {
		case nil:
		case []any:
			return pick(g.Rand, words...)
		case int64:
			return value ^ pick[int64](g.Rand, 0, 0, 0, 1)
		case string:
			return value + pick(g.Rand, "", "", "", "0")
		default:
			return value
		}
	}
	return nil
}

// junction is AND, or OR if decisive is true, in three-valued logic.
func junction(decisive bool, truths ...any) any {
	switch {
	case slices.Contains(truths, any(decisive)):
		return decisive
	case slices.Contains(truths, nil):
		return nil
	}
	return !decisive
}

func (g generator) condition(depth int) term {
	if depth == 0 || g.IntN(3) == 0 {
		return g.test(depth)
	}
	if g.IntN(4) == 0 {
		inner := g.condition(depth - 1)
		negated := strict("NOT (%s)", func(v ...any) any { return !v[0].(bool) }, inner)
		if inner.native != nil {
			negated.native = object{"type": "not", "field": inner.native}
		}
		return negated
	}
	word := pick(g.Rand, "and", "and", "or")
	var members []term
	var texts []string
	var natives []any
	for range 2 + g.IntN(2) {
		member := g.condition(depth - 1)
		members, texts, natives = append(members, member), append(texts, "("+member.sql+")"), append(natives, member.native)
	}
	joined := term{sql: strings.Join(texts, " "+word+" "), eval: func(r row) any {
		truths := make([]any, len(members))
		for i, member := range members {
			truths[i] = member.eval(r)
		}
		return junction(word == "or", truths...)
	}}
	if !slices.ContainsFunc(natives, func(native any) bool { return native == nil }) {
		joined.native = object{"type": word, "fields": natives}
	}
	return joined
}

// test draws a comparison. On a multi-value string it is true if it is for any value.
func (g generator) test(depth int) term {
	name := pick(g.Rand, "__time", "id", "tenant", "tenant", "n", "wide", "price", "raw", "word", "word", "name", "name", "note", "link", "link", "tags", "drift")
	subject := column(name)
	if g.IntN(5) == 0 {
		name, subject = "", g.scalar(depth)
	}
	a, b := g.sample(subject), g.sample(subject)
	if a == nil || b == nil {
		return g.test(depth)
	}
	literal := func(value any) string {
		if name == "__time" {
			return fmt.Sprintf("MILLIS_TO_TIMESTAMP(%d)", value)
		}
		return constant(value).sql
	}
	valueType := map[string]string{"int64": "LONG", "float64": "DOUBLE", "string": "STRING"}[fmt.Sprintf("%T", a)]
	native := object{"column": name, "matchValueType": valueType}
	var text string
	var holds func(value any) any
	negated := false
	switch prefix, isText := a.(string); g.IntN(8) {
	case 0:
		text, holds = "= "+literal(a), func(v any) any { return compare(v, a) == 0 }
		native["type"], native["matchValue"] = "equals", a
	case 1:
		// Of several values, none may be equal.
		text, holds, native, negated = "<> "+literal(a), func(v any) any { return compare(v, a) == 0 }, nil, true
	case 2:
		text, holds = "< "+literal(a), func(v any) any { return compare(v, a) < 0 }
		native["type"], native["upper"], native["upperOpen"] = "range", a, true
	case 3:
		text, holds = ">= "+literal(a), func(v any) any { return compare(v, a) >= 0 }
		native["type"], native["lower"] = "range", a
	case 4:
		text = "BETWEEN " + literal(a) + " AND " + literal(b)
		holds = func(v any) any { return compare(v, a) >= 0 && compare(v, b) <= 0 }
		native["type"], native["lower"], native["upper"] = "range", a, b
	case 5:
		if name == "tags" {
			return g.test(depth)
		}
		isNull := term{sql: subject.sql + " IS NULL", eval: func(r row) any { return subject.eval(r) == nil }}
		if name != "" {
			isNull.native = object{"type": "null", "column": name}
		}
		return isNull
	case 6:
		if runes := []rune(prefix); len(runes) > 3 && g.IntN(2) == 0 {
			middle := len(runes) / 2
			first, second := string(runes[middle-1:middle+1]), string(runes[len(runes)-1:])
			text, holds, native = "LIKE '%"+first+"%"+second+"%'", func(v any) any {
				_, after, found := strings.Cut(v.(string), first)
				return found && strings.Contains(after, second)
			}, nil
			break
		} else if isText {
			prefix = string(runes[:min(len(runes), 2)])
			text, holds = "LIKE '"+prefix+"%'", func(v any) any { return strings.HasPrefix(v.(string), prefix) }
			native = object{"type": "like", "dimension": name, "pattern": prefix + "%"}
			break
		}
		fallthrough
	default:
		list, texts := []any{a}, []string{literal(a)}
		for range g.IntN(12) {
			next := cmp.Or(g.sample(subject), a)
			list, texts = append(list, next), append(texts, literal(next))
		}
		otherwise := any(false)
		if native = nil; g.IntN(6) == 0 {
			texts, otherwise = append(texts, "NULL"), nil
		}
		text, holds = "IN ("+strings.Join(texts, ", ")+")", func(v any) any {
			if slices.ContainsFunc(list, func(item any) bool { return compare(v, item) == 0 }) {
				return true
			}
			return otherwise
		}
	}
	tested := term{sql: subject.sql + " " + text, eval: func(r row) any {
		var truths []any
		for _, value := range valuesOf(subject.eval(r)) {
			if value != nil {
				value = holds(value)
			}
			truths = append(truths, value)
		}
		return junction(true, truths...)
	}}
	if negated {
		tested.eval = not(tested).eval
	}
	if name != "" && native != nil {
		tested.native = native
	}
	return tested
}

// valuesOf returns the values of a multi-value string, or any other value alone.
func valuesOf(cell any) []any {
	if list, ok := cell.([]any); ok {
		return list
	}
	return []any{cell}
}
