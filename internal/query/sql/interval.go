package sql

import (
	"slices"

	"github.com/ovate/ovate/internal/fault"
	"github.com/ovate/ovate/internal/query/expr"
	"github.com/ovate/ovate/internal/query/sql/syntax"
	"github.com/ovate/ovate/internal/schema"
)

var errLoneInterval = fault.New(fault.Invalid, "an INTERVAL can only be added to a timestamp or subtracted from one")

func isInterval(t *term) bool { return t.interval }

// yieldsInterval reports whether a term is an INTERVAL, or a sum or multiple of them.
func yieldsInterval(t *term) bool {
	operation, isOperation := t.node.(*syntax.Operation)
	if !isOperation {
		_, isLiteral := t.node.(*syntax.Interval)
		return isLiteral
	}
	switch operation.Operator {
	case syntax.Add, syntax.Subtract:
		return t.operands[0].interval && t.operands[1].interval
	case syntax.Multiply, syntax.Negate:
		return slices.ContainsFunc(t.operands, isInterval)
	case syntax.Divide:
		return t.operands[0].interval
	default:
		return false
	}
}

// span is the value of an interval. It has no type in the engine, and is a number of some unit.
type span struct {
	count    expr.Expr
	inMonths bool // or else in milliseconds
}

// shift lowers time + interval, interval + time and time - interval. As in Druid, months follow
// the calendar of the query's zone, and a day is always 24 hours.
func (s *stage) shift(left *term, operator syntax.Operator, right *term) (expr.Expr, error) {
	if left.interval && operator == syntax.Add {
		left, right = right, left
	}
	if left.interval {
		return nil, errLoneInterval
	}
	moved, err := s.lower(left)
	if err != nil {
		return nil, err
	}
	if t := moved.Type(); !t.IsTime() && !t.IsText() && t != schema.Null {
		return nil, fault.New(fault.Invalid, "%w, and this is a %s", errLoneInterval, t.SQLName())
	}
	by, err := s.span(right)
	if err == nil && operator == syntax.Subtract {
		by.count, err = s.env.Call("negate", by.count)
	}
	if err != nil {
		return nil, err
	}
	if by.inMonths {
		return s.env.Call("timestamp_shift", moved, stringConst("P1M"), by.count)
	}
	return s.env.Call("timestamp_shift", moved, stringConst("PT0.001S"), by.count)
}

func (s *stage) span(t *term) (result span, err error) {
	if literal, ok := t.node.(*syntax.Interval); ok {
		return span{count: longConst(literal.Count), inMonths: literal.InMonths}, nil
	}
	operator := t.node.(*syntax.Operation).Operator
	args, spans := make([]expr.Expr, len(t.operands)), 0
	for i, operand := range t.operands {
		if !operand.interval {
			if args[i], err = s.lower(operand); err != nil {
				return result, err
			}
			continue
		}
		part, err := s.span(operand)
		if err != nil {
			return result, err
		}
		isSum := operator == syntax.Add || operator == syntax.Subtract
		if spans++; spans > 1 && (!isSum || part.inMonths != result.inMonths) {
			return result, errorAt(t.node, fault.Invalid, "%s cannot combine these two intervals", operator)
		}
		args[i], result.inMonths = part.count, part.inMonths
	}
	result.count, err = s.env.Call(operatorFunctions[operator], args...)
	return result, err
}
