package sql

import (
	"github.com/ovate/ovate/internal/fault"
	"github.com/ovate/ovate/internal/query/expr"
	"github.com/ovate/ovate/internal/query/plan"
	"github.com/ovate/ovate/internal/query/sql/syntax"
	"github.com/ovate/ovate/internal/schema"
	"github.com/ovate/ovate/internal/vector"
)

var (
	frameUnits = map[string]plan.FrameUnit{"ROWS": plan.InRows, "GROUPS": plan.InGroups, "RANGE": plan.InValues}
	exclusions = map[string]plan.Exclusion{"ROW": plan.ExcludeRow, "GROUP": plan.ExcludeGroup, "TIES": plan.ExcludeTies}
)

// lowerFrame takes the terms of the frame's offsets. For RANGE it may convert the order's key.
func (s *stage) lowerFrame(use *windowUse, node *syntax.Frame, offsets []*term) (frame plan.Frame, err error) {
	if node == nil {
		return plan.Frame{Unit: plan.InGroups, End: longConst(0)}, nil
	}
	frame = plan.Frame{Unit: frameUnits[node.Unit], Exclude: exclusions[node.Exclude]}
	held := schema.Long
	if frame.Unit == plan.InValues && len(offsets) == 0 {
		frame.Unit = plan.InGroups
	} else if frame.Unit == plan.InValues && len(use.order) != 1 {
		return frame, errorAt(node, fault.Invalid, "RANGE with an offset needs exactly one key in ORDER BY")
	}
	var bounds [2]expr.Expr
	for i, bound := range []syntax.Bound{node.Start, node.End} {
		var distance vector.Value
		switch {
		case bound.Direction == 0:
			distance = vector.LongValue(0)
		case bound.Offset == nil:
			continue
		case frame.Unit == plan.InValues:
			distance, err = s.rangeOffset(offsets[0], use.keys[len(use.keys)-1].Type())
			offsets = offsets[1:]
		default:
			distance, err = s.countOffset(offsets[0])
			offsets = offsets[1:]
		}
		if err != nil {
			return frame, err
		}
		distance.Long, distance.Double = distance.Long*bound.Direction, distance.Double*float64(bound.Direction)
		bounds[i], held = expr.NewConst(distance), schema.Widest(held, distance.Type)
	}
	if frame.Unit == plan.InValues {
		if key := &use.keys[len(use.keys)-1]; held != schema.Long || (*key).Type().IsFloating() {
			for _, e := range []*expr.Expr{key, &bounds[0], &bounds[1]} {
				if *e != nil && err == nil {
					*e, err = s.env.Cast(*e, schema.Double)
				}
			}
		}
	}
	frame.Start, frame.End = bounds[0], bounds[1]
	return frame, err
}

func (s *stage) countOffset(t *term) (vector.Value, error) {
	e, err := s.lower(t)
	if err != nil {
		return vector.Value{}, err
	}
	count, err := wholeConstant("the offset of a frame", t, e, 0)
	return vector.LongValue(count), err
}

// rangeOffset returns a distance between values of a type.
func (s *stage) rangeOffset(t *term, key schema.Type) (vector.Value, error) {
	if interval, isInterval := t.node.(*syntax.Interval); key.IsTime() {
		switch {
		case !isInterval || interval.Count < 0:
			return vector.Value{}, errorAt(t.node, fault.Invalid, "the offset of a RANGE of times must be an INTERVAL literal that is not negative")
		case interval.InMonths:
			return vector.Value{}, errorAt(t.node, fault.Unsupported, "a RANGE in months or years is not supported; give it in days")
		}
		return vector.LongValue(interval.Count), nil
	}
	if key != schema.Long && !key.IsFloating() {
		return vector.Value{}, errorAt(t.node, fault.Invalid, "RANGE with an offset needs a number or a time in ORDER BY, not a %s", key.SQLName())
	}
	e, err := s.lower(t)
	if err != nil {
		return vector.Value{}, err
	}
	if c, ok := e.(*expr.Const); ok && !c.Value.Null && (c.Type() == schema.Long || c.Type().IsFloating()) && plan.Magnitude(c.Value) >= 0 {
		return c.Value, nil
	}
	return vector.Value{}, errorAt(t.node, fault.Invalid, "the offset of a RANGE of numbers must be a constant number that is not negative")
}
