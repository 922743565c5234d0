package expr

import (
	"github.com/ovate/ovate/internal/schema"
	"github.com/ovate/ovate/internal/vector"
)

// castFunction is not in the registry, because its second argument is a type.
var castFunction = &Function{Name: Cast}

// NewCast is Env.Cast in UTC.
func NewCast(e Expr, to schema.Type) (Expr, error) { return Env{}.Cast(e, to) }

// Cast converts e by vector.Cast, so what cannot convert is null. The exceptions are times:
// text is read and written as a date and time in the zone, and a Date is the start of a day there.
// Cast a time to Long first for its milliseconds as text.
func (env Env) Cast(e Expr, to schema.Type) (Expr, error) {
	b := binding{function: castFunction, env: env}
	return b.finish(b.cast(e, to))
}

func (b *binding) cast(e Expr, to schema.Type) Expr {
	switch from := e.Type(); {
	case from == to:
		return e
	case isNullConst(e):
		return nullConst(to)
	case from.IsTimed() && !to.IsTimed():
		return b.cast(Untimed(e), to)
	case from.IsSketch() && (to.Element().IsNumeric() || to.IsSketch()):
		return b.reject("a %s cannot be used as a %s", from.NativeName(), to.NativeName())
	case from.IsTime() && to.IsText():
		pattern := "yyyy-MM-dd HH:mm:ss"
		if from == schema.Date {
			pattern = "yyyy-MM-dd"
		}
		e = b.call("timestamp_format", e, stringConst(pattern))
	case from.IsText() && to.IsTime():
		return b.cast(b.call("timestamp_parse", plainCast(e, schema.String)), to)
	case to == schema.Date:
		e = b.call(TimeFloor, e, stringConst("P1D"))
	}
	return plainCast(e, to)
}

// plainCast converts e by vector.Cast alone.
func plainCast(e Expr, to schema.Type) Expr {
	// A long that was only given another name comes back as it was, so that filters see the column.
	if inner, ok := asCall(e, Cast); ok && isWhole(to) && isWhole(e.Type()) && isWhole(inner.Args[0].Type()) {
		e = inner.Args[0]
	}
	// A JSON value that is wanted as a number need not be spelt out first, and its path's column can serve.
	if held, ok := spelledJSON(e); ok && to.IsNumeric() {
		e = held
	}
	if inner, ok := asCall(e, "json_primitive"); ok && to.Element() != schema.JSON {
		e = inner.Args[0]
	}
	if e.Type() == to {
		return e
	}
	k := kernel{run: runCast, costly: !e.Type().IsNumeric() || !to.IsNumeric()}
	return fold(&Call{Func: castFunction, Args: []Expr{e}, Result: to, kernel: k, operands: 1})
}

// isWhole reports whether the type holds any int64.
func isWhole(t schema.Type) bool { return t == schema.Long || t.IsTime() }

// runCast leaves the rows that failed null, since they are null in the argument.
func runCast(f *frame) { vector.Cast(f.args[0].Vector, f.call.Result, f.out) }

// unify converts the expressions, in place, to the narrowest type that suits them all.
func (b *binding) unify(exprs []Expr) schema.Type {
	common := schema.Null
	for _, e := range exprs {
		switch t := e.Type(); {
		case common.IsTime() && t.IsTime() && t != common:
			common = schema.Timestamp
		case !isNullConst(e) || !t.IsText(): // a missing column is a null String, and decides nothing
			common = schema.Widest(common, t)
		}
	}
	for _, e := range exprs {
		if common == schema.Null {
			common = e.Type()
		}
	}
	for i, e := range exprs {
		exprs[i] = b.cast(e, common)
	}
	return common
}
