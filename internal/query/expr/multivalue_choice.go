package expr

// This file decides whether CASE and its like choose among multi-value strings by row or by value.

import (
	"slices"

	"github.com/ovate/ovate/internal/schema"
)

// chooseByRow binds a choice whose results are taken whole, or returns nil if the call is to go
// through their values. That would repeat a single value for each of a list's, and cross two lists.
func (b *binding) chooseByRow() Expr {
	var results []int
	var conditions []Expr
	switch last := len(b.args) - 1; b.function.Name {
	case "case", "if":
		for i, arg := range b.args {
			if i%2 == 1 || i == last {
				results = append(results, i)
			} else {
				conditions = append(conditions, arg)
			}
		}
	case "case_simple":
		for i := 2; i <= last; i++ {
			if (i%2 == 0 || i == last) && isMultiValued(b.args[i]) {
				return b.function.bind(b) // as a searched case
			}
		}
	case "coalesce":
		for i := range b.args {
			results = append(results, i)
		}
	}
	lists := mappedLists(b.args)
	byValue := slices.ContainsFunc(conditions, lists.areTestedBy) || conditions == nil && isMultiValued(b.args[0])
	isOther := func(i int) bool {
		return !b.args[i].Type().IsScalar() && !isMultiValued(b.args[i]) && b.args[i].Type() != schema.Null
	}
	if results == nil || len(lists) == 1 && byValue || slices.ContainsFunc(conditions, isMultiValued) || slices.ContainsFunc(results, isOther) {
		return nil
	}
	for _, i := range results {
		if !isMultiValued(b.args[i]) {
			b.args[i] = b.cast(b.args[i], schema.String)
		}
		b.args[i] = AsArray(b.args[i])
	}
	return b.cast(b.apply(b.function, b.args), schema.MultiString)
}

// listSet holds multi-value expressions by their keys.
type listSet map[string]bool

// mappedLists returns the lists whose values a call with some arguments goes through.
func mappedLists(args []Expr) listSet {
	lists := listSet{}
	for _, arg := range args {
		sources := []Expr{arg}
		if call, ok := arg.(*Call); ok && call.body != nil && isMultiValued(call) {
			sources = call.Args[:call.operands]
		}
		for _, source := range sources {
			if isMultiValued(source) {
				lists[keyOf(source)] = true
			}
		}
	}
	return lists
}

// areTestedBy reports whether a condition, or a part of it, tests the values of these lists and of
// no others. It must then be asked of each value: judged for the whole row, it would have
// CASE WHEN tags = 'x' THEN 'X' ELSE tags END overwrite the row's other tags too.
func (lists listSet) areTestedBy(e Expr) bool {
	call, ok := e.(*Call)
	switch {
	case !ok || call.Result != schema.Boolean:
		return false
	case call.body == nil:
		return slices.ContainsFunc(call.Args[:call.operands], lists.areTestedBy)
	}
	return !slices.ContainsFunc(call.Args[:call.operands], func(input Expr) bool { return isMultiValued(input) && !lists[keyOf(input)] })
}
