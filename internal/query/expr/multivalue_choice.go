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
			if (i%2 == 0 || i == last) && IsMultiValued(b.args[i]) {
				return b.function.bind(b) // as a searched case
			}
		}
	case "coalesce":
		for i := range b.args {
			results = append(results, i)
		}
	}
	if results == nil {
		return nil
	}
	lists := mappedLists(b.args)
	byValue := slices.ContainsFunc(conditions, lists.areTestedBy) || conditions == nil && IsMultiValued(b.args[0])
	isOther := func(i int) bool {
		return !b.args[i].Type().IsScalar() && !IsMultiValued(b.args[i]) && b.args[i].Type() != schema.Null
	}
	if len(lists.keys) == 1 && byValue || slices.ContainsFunc(conditions, IsMultiValued) || slices.ContainsFunc(results, isOther) {
		return nil
	}
	for _, i := range results {
		if !IsMultiValued(b.args[i]) {
			b.args[i] = b.cast(b.args[i], schema.String)
		}
		b.args[i] = AsArray(b.args[i])
	}
	return b.cast(b.apply(b.function, b.args), schema.MultiString)
}

// listSet is some multi-value expressions.
type listSet struct {
	keys   map[string]bool
	tested map[*Call]bool // what areTestedBy has found, since calls may share their arguments
}

// mappedLists returns the lists whose values a call with some arguments goes through.
func mappedLists(args []Expr) listSet {
	lists := listSet{keys: map[string]bool{}, tested: map[*Call]bool{}}
	for _, arg := range args {
		sources := []Expr{arg}
		if call, ok := arg.(*Call); ok && call.body != nil && IsMultiValued(call) {
			sources = call.Args[:call.operands]
		}
		for _, source := range sources {
			if IsMultiValued(source) {
				lists.keys[keyOf(source)] = true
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
	if !ok || call.Result != schema.Boolean || call.Func.TakesLambda() {
		return false
	}
	tested, known := lists.tested[call]
	switch inputs := call.Args[:call.operands]; {
	case known:
	case call.body == nil:
		tested = slices.ContainsFunc(inputs, lists.areTestedBy)
	default:
		tested = !slices.ContainsFunc(inputs, func(input Expr) bool { return IsMultiValued(input) && !lists.keys[keyOf(input)] })
	}
	lists.tested[call] = tested
	return tested
}
