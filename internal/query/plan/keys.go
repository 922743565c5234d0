package plan

import (
	"slices"

	"github.com/ovate/ovate/internal/query/expr"
)

// trimKeys applies withoutDerivedKeys to a whole plan, whose order must be settled already.
func trimKeys(node Node) Node {
	node = MapInputs(node, trimKeys)
	if groups, ok := node.(*Aggregate); ok {
		return withoutDerivedKeys(groups)
	}
	return node
}

// withoutDerivedKeys computes after an aggregation the keys that follow from its other keys, such as
// x + 1 beside x, since they divide no group.
func withoutDerivedKeys(n *Aggregate) Node {
	given := func(column int) int { // only integers, since 0 and -0 are one group but may give different results
		return slices.IndexFunc(n.Keys, func(key expr.Expr) bool {
			c, ok := key.(*expr.Column)
			return ok && c.Index == column && c.Of.IsInteger()
		})
	}
	isDerived := func(key expr.Expr) bool {
		if _, ok := key.(*expr.Call); !ok || expr.IsMultiValued(key) {
			return false
		}
		read := expr.Columns(key)
		return len(read) > 0 && !slices.ContainsFunc(read, func(column int) bool { return levelOf(column) > 0 || given(column) < 0 })
	}
	kept, places := &Aggregate{Input: n.Input, Calls: n.Calls}, make([]int, len(n.Keys))
	for i, key := range n.Keys {
		if places[i] = -1; !isDerived(key) {
			places[i], kept.Keys = len(kept.Keys), append(kept.Keys, key)
		}
	}
	if len(kept.Keys) == len(n.Keys) {
		return n
	}
	outputs, restored := Readers(kept), make([]expr.Expr, len(n.Keys))
	for i, key := range n.Keys {
		if places[i] >= 0 {
			restored[i] = outputs[places[i]]
		} else {
			restored[i] = moveColumns(key, func(column int) int { return places[given(column)] })
		}
	}
	return &Project{kept, append(restored, outputs[len(kept.Keys):]...)}
}
