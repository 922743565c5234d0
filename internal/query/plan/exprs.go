package plan

import (
	"github.com/ovate/ovate/internal/query/aggregate"
	"github.com/ovate/ovate/internal/query/expr"
	"github.com/ovate/ovate/internal/schema"
	"github.com/ovate/ovate/internal/vector"
)

// Readers returns an expression that reads each of a node's columns.
func Readers(node Node) []expr.Expr { return readersAt(0, node.Types()) }

// readersAt reads consecutive columns, starting at first.
func readersAt(first int, types []schema.Type) []expr.Expr {
	readers := make([]expr.Expr, len(types))
	for i, t := range types {
		readers[i] = &expr.Column{Index: first + i, Of: t}
	}
	return readers
}

// Extended returns a node with further columns after its own.
func Extended(node Node, exprs ...expr.Expr) *Project {
	return &Project{node, append(Readers(node), exprs...)}
}

// moveColumns gives each column of the input another position. Those of outer queries stay.
func moveColumns(e expr.Expr, to func(column int) int) expr.Expr {
	return expr.Substitute(e, func(column *expr.Column) expr.Expr {
		if levelOf(column.Index) > 0 {
			return column
		}
		return &expr.Column{Index: to(column.Index), Of: column.Of}
	})
}

func shift(e expr.Expr, by int) expr.Expr {
	return moveColumns(e, func(column int) int { return column + by })
}

func rewriteCall(call aggregate.Call, rewrite func(expr.Expr) expr.Expr) aggregate.Call {
	call.Args = mapAll(call.Args, rewrite)
	if call.Filter != nil {
		call.Filter = rewrite(call.Filter)
	}
	return call
}

// callOf returns e if it is a call of the named function, and otherwise nil.
func callOf(e expr.Expr, name string) *expr.Call {
	if call, ok := e.(*expr.Call); ok && call.Func.Name == name {
		return call
	}
	return nil
}

// must is for calls whose arguments suit them by construction. They can still nest too deep,
// and fault.Contain returns that error as it is.
func must(e expr.Expr, err error) expr.Expr {
	if err != nil {
		panic(err)
	}
	return e
}

func apply(name string, args ...expr.Expr) expr.Expr { return must(expr.NewCall(name, args...)) }

func notDistinct(a, b expr.Expr) expr.Expr { return apply("is_not_distinct_from", a, b) }
func notNull(e expr.Expr) expr.Expr        { return apply(expr.Not, apply(expr.IsNull, e)) }
func null(t schema.Type) expr.Expr         { return expr.NewConst(vector.NullValue(t)) }
func long(n int64) expr.Expr               { return expr.NewConst(vector.LongValue(n)) }
func truth(value bool) expr.Expr           { return expr.NewConst(vector.BooleanValue(value)) }

// onlyIf returns a value that is null unless a condition is true. A nil condition always is.
func onlyIf(condition, value expr.Expr) expr.Expr {
	if condition == nil {
		return value
	}
	return apply("case", condition, value, null(value.Type()))
}

// orEmpty returns the result of an aggregate where found is not null, and elsewhere what the
// aggregate gives for no rows.
func orEmpty(call aggregate.Call, result, found expr.Expr) expr.Expr {
	state := call.NewState()
	state.Grow(1)
	empty, err := state.Result(0, 1)
	if err != nil {
		panic(err)
	}
	if empty.IsNull(0) {
		return result
	}
	return apply("case", apply(expr.IsNull, found), expr.NewConst(empty.Value(0)), result)
}
