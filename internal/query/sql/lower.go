package sql

import (
	"slices"
	"strconv"

	"github.com/ovate/ovate/internal/fault"
	"github.com/ovate/ovate/internal/query/expr"
	"github.com/ovate/ovate/internal/query/sql/syntax"
	"github.com/ovate/ovate/internal/schema"
	"github.com/ovate/ovate/internal/vector"
)

var operatorFunctions = map[syntax.Operator]string{
	syntax.Or:           expr.Or,
	syntax.And:          expr.And,
	syntax.Not:          expr.Not,
	syntax.Equal:        expr.Equal,
	syntax.NotEqual:     expr.NotEqual,
	syntax.Less:         expr.Less,
	syntax.LessEqual:    expr.LessEqual,
	syntax.Greater:      expr.Greater,
	syntax.GreaterEqual: expr.GreaterEqual,
	syntax.IsNull:       expr.IsNull,
	syntax.IsTrue:       expr.IsTrue,
	syntax.IsFalse:      "is_false",
	syntax.IsDistinct:   "is_distinct_from",
	syntax.Between:      expr.Between,
	syntax.In:           expr.In,
	syntax.Like:         expr.Like,
	syntax.Add:          "+",
	syntax.Subtract:     "-",
	syntax.Multiply:     "*",
	syntax.Divide:       "/",
	syntax.Remainder:    "%",
	syntax.Negate:       "negate",
	syntax.Concatenate:  "concat",
	syntax.Case:         "case",
}

// lower returns a term as an expression over the stage's rows.
func (s *stage) lower(t *term) (expr.Expr, error) {
	if s.computed != nil {
		if e := s.computed[s.identify(t)]; e != nil {
			return e, nil
		}
	}
	e, err := s.compute(t)
	if err != nil {
		return nil, fault.Locate(err, t.node.Position())
	}
	if folded, ok := e.(*expr.Const); ok && len(t.operands) > 0 { // REPEAT makes much text of little
		return e, s.spend(t.node, (len(folded.Value.Text)+len(folded.Value.List))/bytesPerTerm)
	}
	return e, s.spend(t.node, expr.PatternTerms(e))
}

func (s *stage) lowerAll(terms []*term) (exprs []expr.Expr, err error) {
	exprs = make([]expr.Expr, len(terms))
	for i, t := range terms {
		if exprs[i], err = s.lower(t); err != nil {
			return nil, err
		}
	}
	return exprs, nil
}

func (s *stage) compute(t *term) (expr.Expr, error) {
	if t.column != nil {
		return s.column(t)
	}
	if t.outer != nil {
		return t.outer, nil
	}
	switch node := t.node.(type) {
	case *syntax.Nested:
		return s.subquery(t, node, false)
	case *syntax.Over:
		return s.windowResult(t, node)
	case *syntax.Literal:
		value, err := s.literal(node)
		return expr.NewConst(value), err
	case *syntax.Parameter:
		value, err := s.parameter(node.Index)
		return expr.NewConst(value), err
	case *syntax.Name: // resolve lets through no other name that is not a column
		return s.scalarCall("PI", nil)
	case *syntax.Interval:
		return nil, errLoneInterval
	case *syntax.Cast:
		return s.explicitCast(t.operands[0], node.Type)
	case *syntax.Operation:
		return s.operation(t, node.Operator)
	case *syntax.Call:
		if form, isAggregate := aggregates[node.Name]; isAggregate {
			return s.aggregateCall(t, node, form)
		}
		args, err := s.lowerAll(t.operands)
		if err != nil {
			return nil, err
		}
		return s.scalarCall(node.Name, args)
	}
	panic("unknown kind of expression")
}

func (s *stage) explicitCast(operand *term, typeName string) (expr.Expr, error) {
	to, err := findType(typeName)
	if err != nil {
		return nil, err
	}
	e, err := s.lower(operand)
	if err != nil || e.Type() == schema.MultiString && to.held == schema.String { // it is a VARCHAR already
		return e, err
	}
	if c, fixed := e.(*expr.Const); fixed && to.held.IsTime() && c.Type() != schema.String {
		if err := checkAsTime(operand, c.Value); err != nil {
			return nil, err
		}
	}
	return s.env.Cast(e, to.held)
}

func (s *stage) operation(t *term, operator syntax.Operator) (expr.Expr, error) {
	if operator == syntax.Grouping {
		return s.groupingBits(t)
	}
	if operator == syntax.Row {
		return nil, fault.New(fault.Unsupported, "a row of several values is not supported here")
	}
	if (operator == syntax.Add || operator == syntax.Subtract) && slices.ContainsFunc(t.operands, isInterval) {
		return s.shift(t.operands[0], operator, t.operands[1])
	}
	args, err := s.lowerAll(t.operands)
	if err != nil {
		return nil, err
	}
	if err := checkComparedWithTime(operator, t.operands, args); err != nil {
		return nil, err
	}
	if operator == syntax.Equal || operator == syntax.NotEqual || operator == syntax.In {
		err = s.textAsTruth(args)
	}
	switch operator {
	case syntax.Add, syntax.Subtract, syntax.Multiply, syntax.Divide, syntax.Remainder, syntax.Negate:
		for i := 0; i < len(args) && err == nil; i++ {
			args[i], err = s.number(args[i])
		}
		if err == nil {
			err = checkUnit(operator, args)
		}
	case syntax.And, syntax.Or, syntax.Not, syntax.IsTrue, syntax.IsFalse:
		for i := 0; i < len(args) && err == nil; i++ {
			err = checkCondition(string(operator), t.operands[i], args[i])
		}
	case syntax.Case:
		givesList := slices.ContainsFunc(args, expr.IsMultiValued)
		for i := 0; i+1 < len(args) && err == nil; i += 2 {
			err = checkCondition("WHEN", t.operands[i], args[i])
			if err == nil && givesList {
				err = s.refuseListInSubquery(t.operands[i])
			}
		}
	case syntax.In:
		ofText := args[0].Type().IsText() && slices.ContainsFunc(args[1:], func(e expr.Expr) bool { return e.Type().IsText() })
		for i := 1; i < len(args) && err == nil; i++ {
			if _, fixed := args[i].(*expr.Const); !fixed { // it is compared with a copy of x
				err = s.spend(t.node, t.operands[0].size)
			} else if held := args[i].Type(); ofText && (held == schema.Long || held.IsFloating()) { // a list has one type
				args[i], err = s.env.Cast(args[i], schema.String)
			}
		}
	default:
	}
	if err != nil {
		return nil, err
	}
	// As in Druid, these say that no value of a multi-value string is equal, not that some value differs.
	if opposite := opposites[operator]; opposite != "" && slices.ContainsFunc(args, expr.IsMultiValued) {
		same, err := s.env.Call(opposite, args...)
		if err != nil {
			return nil, err
		}
		return s.env.Call(expr.Not, same)
	}
	return s.env.Call(operatorFunctions[operator], args...)
}

var opposites = map[syntax.Operator]string{syntax.NotEqual: expr.Equal, syntax.IsDistinct: "is_not_distinct_from"}

// refuseListInSubquery is for a condition of a CASE that gives a multi-value string. A subquery
// answers for the whole row, so the CASE would overwrite values that a list of constants would spare.
func (s *stage) refuseListInSubquery(condition *term) error {
	if _, nested := condition.node.(*syntax.Nested); nested {
		operands, err := s.lowerAll(condition.operands)
		if err == nil && slices.ContainsFunc(operands, expr.IsMultiValued) {
			return errorAt(condition.node, fault.Unsupported,
				"a CASE that gives a multi-value string cannot test one against a subquery; list the values, or move the test to WHERE")
		}
		return err
	}
	for _, part := range condition.operands {
		if err := s.refuseListInSubquery(part); err != nil {
			return err
		}
	}
	return nil
}

// number converts an operand of arithmetic, where text is never joined as it is in native
// expressions. Constant text that holds a whole number, as a VARCHAR parameter may, stays exact.
func (b *binder) number(e expr.Expr) (expr.Expr, error) {
	if e = expr.Untimed(e); !e.Type().IsCoded() {
		return e, nil
	}
	if text, fixed := e.(*expr.Const); fixed && !text.Value.Null {
		if n, err := strconv.ParseInt(text.Value.Text, 10, 64); err == nil {
			return longConst(n), nil
		}
	}
	return b.env.Cast(e, schema.Double)
}

// textAsTruth converts the text among the operands of a comparison, if the first is compared only
// with truths or is one. Such text says "true" or "false", which as a number would be null.
func (b *binder) textAsTruth(args []expr.Expr) (err error) {
	isOther := func(e expr.Expr) bool { return e.Type() != schema.Boolean && e.Type() != schema.Null }
	isTruth := func(e expr.Expr) bool { return e.Type() == schema.Boolean }
	if isTruth(args[0]) || slices.ContainsFunc(args, isTruth) && !slices.ContainsFunc(args[1:], isOther) {
		for i := 0; i < len(args) && err == nil; i++ {
			if _, fixed := args[i].(*expr.Const); !fixed && args[i].Type() == schema.String {
				args[i], err = b.env.Cast(args[i], schema.Boolean)
			}
		}
	}
	return err
}

// checkCondition catches such slips as a = 'x' OR 'y', which would otherwise quietly be false.
func checkCondition(taker string, t *term, e expr.Expr) error {
	if e.Type() == schema.Boolean || e.Type() == schema.Null {
		return nil
	}
	return errorAt(t.node, fault.Invalid, "%s takes a condition, not a %s", taker, e.Type().SQLName())
}

func longConst(n int64) expr.Expr       { return expr.NewConst(vector.LongValue(n)) }
func stringConst(text string) expr.Expr { return expr.NewConst(vector.StringValue(text)) }
