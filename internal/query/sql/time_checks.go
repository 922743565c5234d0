package sql

// This file refuses the slips with times that would otherwise quietly match the wrong rows.

import (
	"slices"
	"strconv"
	"strings"

	"github.com/ovate/ovate/internal/fault"
	"github.com/ovate/ovate/internal/query/expr"
	"github.com/ovate/ovate/internal/query/sql/syntax"
	"github.com/ovate/ovate/internal/schema"
	"github.com/ovate/ovate/internal/vector"
)

// checkUnit refuses to move a time by a bare number. In other dialects CURRENT_DATE - 7 is a week
// ago, and here it would quietly be seven milliseconds.
func checkUnit(operator syntax.Operator, args []expr.Expr) error {
	if operator != syntax.Add && operator != syntax.Subtract {
		return nil
	}
	moved, by := args[0].Type(), args[1].Type()
	if operator == syntax.Add && by.IsTime() {
		moved, by = by, moved
	}
	if moved.IsTime() && !by.IsTime() && by != schema.Null {
		return fault.New(fault.Invalid, "a time cannot be moved by a number with no unit; use an interval such as INTERVAL '7' DAY, or TIMESTAMP_TO_MILLIS")
	}
	return nil
}

// checkComparedWithTime looks at the constants of a comparison, if one of its operands is a time.
func checkComparedWithTime(operator syntax.Operator, operands []*term, args []expr.Expr) error {
	comparisons := []syntax.Operator{
		syntax.Equal, syntax.NotEqual, syntax.Less, syntax.LessEqual, syntax.Greater, syntax.GreaterEqual,
		syntax.IsDistinct, syntax.Between, syntax.In,
	}
	if !slices.Contains(comparisons, operator) || !slices.ContainsFunc(args, func(e expr.Expr) bool { return e.Type().IsTime() }) {
		return nil
	}
	for i, arg := range args {
		if c, fixed := arg.(*expr.Const); fixed && !c.Value.Null {
			if err := checkAsTime(operands[i], c.Value); err != nil {
				return fault.Locate(err, operands[i].node.Position())
			}
		}
	}
	return nil
}

// checkAsTime adds to checkLookalike the slips that only someone who types a constant makes.
func checkAsTime(written *term, value vector.Value) error {
	operation, _ := written.node.(*syntax.Operation)
	switch n := value.Long; {
	case value.Type == schema.String:
		if n, err := strconv.ParseInt(strings.TrimSpace(value.Text), 10, 64); err == nil && schema.SpellsUnusualDate(n) {
			return errNotMillis("a date")
		}
	case value.Type != schema.Long:
	case schema.SpellsUnusualDate(n):
		return errNotMillis("a date")
	case operation != nil && (operation.Operator == syntax.Divide || operation.Operator == syntax.Subtract) && -1e4 < n && n < 1e4:
		return fault.New(fault.Invalid, "this is arithmetic, which gives the time %d ms; a date needs single quotes, as in '2015-09-12'", n)
	case 1900 <= n && n < 2100:
		return errNotMillis("a year")
	case n == schema.MaxExactLong-1: // JavaScript's way to say that there is no bound
		return nil
	}
	return checkLookalike(value)
}

func checkLookalike(value vector.Value) error {
	if other, found := vector.TimeLookalike(value); found {
		return errNotMillis(other.Name)
	}
	return nil
}

func errNotMillis(looksLike string) error {
	return fault.New(fault.Invalid, "this looks like %s, not milliseconds; write a time such as '2015-09-12', or use MILLIS_TO_TIMESTAMP", looksLike)
}
