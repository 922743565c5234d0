package sql

import (
	"slices"

	"github.com/ovate/ovate/internal/fault"
	"github.com/ovate/ovate/internal/query/expr"
	"github.com/ovate/ovate/internal/query/plan"
	"github.com/ovate/ovate/internal/query/sql/syntax"
	"github.com/ovate/ovate/internal/schema"
	"github.com/ovate/ovate/internal/vector"
)

// setOperation takes its names from the first input, and for each column a type that holds them all.
func (b *binder) setOperation(u *syntax.SetOperation, visible namedQueries) (relation, error) {
	var fields []field
	inputs := make([]relation, len(u.Inputs))
	for i, body := range u.Inputs {
		input, err := b.body(body, visible)
		if err != nil {
			return relation{}, err
		}
		if inputs[i] = input; i == 0 {
			fields = slices.Clone(input.fields)
		} else if err := widen(fields, input.fields); err != nil {
			return relation{}, errorAt(body, fault.Invalid, "this input of %s %w", u.Operator, err)
		}
	}
	union := &plan.Union{}
	for i, input := range inputs {
		node, err := b.converted(input, fields)
		if err != nil {
			return relation{}, fault.Locate(err, u.Inputs[i].Position())
		}
		union.Inputs = append(union.Inputs, node)
	}
	result := relation{node: union, fields: fields}
	switch {
	case u.Operator == "INTERSECT":
		result.node = plan.Intersect(union.Inputs[0], union.Inputs[1], u.All)
	case u.Operator == "EXCEPT":
		result.node = plan.Except(union.Inputs[0], union.Inputs[1], u.All)
	case !u.All:
		result.node = plan.Distinct(union)
	}
	for i, t := range result.node.Types() { // like DISTINCT, these take multi-value strings apart
		if fields[i].Type == schema.MultiString && u.All && u.Operator != "UNION" {
			return result, errorAt(u, fault.Unsupported, "%s ALL of a multi-value string is not supported", u.Operator)
		}
		fields[i].Type = t
	}
	return result, nil
}

// appended reads tables as one. Columns match by name, and are null in a table that lacks them.
func (b *binder) appended(node *syntax.Append) (relation, error) {
	var columns []schema.Column
	var scans []*plan.Scan
	places := map[string]int{}
	for _, table := range node.Tables {
		input, err := b.datasource(table.Path[0], nil)
		if err == nil {
			err = b.spend(table, len(columns)+len(input.fields))
		}
		if err != nil {
			return relation{}, fault.Locate(err, table.Position())
		}
		scans = append(scans, input.node.(*plan.Scan))
		for _, f := range input.fields {
			if places[f.Name] == 0 {
				columns = append(columns, f.Column)
				places[f.Name] = len(columns)
			}
			column := &columns[places[f.Name]-1]
			column.Type = schema.Widest(column.Type, f.Type)
		}
	}
	union := &plan.Union{}
	for _, scan := range scans {
		union.Inputs = append(union.Inputs, &plan.Scan{Table: scan.Table, Columns: columns, Intervals: scan.Intervals})
	}
	return relation{node: union, fields: fieldsOf(columns)}, b.spend(node, len(columns)*len(scans))
}

func (b *binder) converted(input relation, to []field) (node plan.Node, err error) {
	if slices.EqualFunc(input.fields, to, func(a, b field) bool { return a.Type == b.Type }) {
		return input.node, nil
	}
	exprs := input.readers()
	for i, f := range to {
		if exprs[i], err = b.env.Cast(exprs[i], f.Type); err != nil {
			return nil, err
		}
	}
	return &plan.Project{Input: input.node, Exprs: exprs}, nil
}

// widen changes the types of fields so that they hold the values of others too.
func widen(fields, others []field) error {
	if len(others) != len(fields) {
		return fault.New(fault.Invalid, "has %d columns, but the first has %d", len(others), len(fields))
	}
	for i, other := range others {
		f := &fields[i]
		switch {
		case f.Type == schema.Null:
			f.Type, f.declared = other.Type, other.declared
		case other.Type == schema.Null, f.Type == other.Type && f.declared == other.declared:
		case f.Type.IsTime() && other.Type.IsTime():
			f.Type = schema.Timestamp
		case f.Type.IsTime() != other.Type.IsTime() && !f.Type.IsText() && !other.Type.IsText():
			return fault.New(fault.Invalid, "has a %s in column %d, where another has a %s", other.sqlType(), i+1, f.sqlType())
		default:
			f.Type, f.declared = schema.Widest(f.Type, other.Type), ""
		}
	}
	return nil
}

// values is a union of rows of constants.
func (b *binder) values(v *syntax.Values) (result relation, err error) {
	var fields, rowFields []field
	rows := make([][]vector.Value, len(v.Rows))
	for i, nodes := range v.Rows {
		if err := checkWidth(v, len(nodes)); err != nil {
			return result, err
		}
		rows[i], rowFields = make([]vector.Value, len(nodes)), rowFields[:0]
		for j, node := range nodes {
			if rows[i][j], err = b.constant("VALUES", node); err != nil {
				return result, err
			}
			if rows[i][j], err = b.inserted.fit(v, j, rows[i][j], b.env.Zone); err != nil {
				return result, fault.Locate(err, node.Position())
			}
			rowFields = append(rowFields, field{Column: schema.Column{Type: rows[i][j].Type}, declared: declaredType(node)})
		}
		if i == 0 {
			fields = slices.Clone(rowFields)
		} else if err := widen(fields, rowFields); err != nil {
			return result, errorAt(nodes[0], fault.Invalid, "this row of VALUES %w", err)
		}
	}
	columns := make([]schema.Column, len(fields))
	for j := range fields {
		fields[j].Name = unnamed(j)
		columns[j] = fields[j].Column
		for i, row := range rows {
			if row[j], err = b.castValue(row[j], columns[j].Type); err != nil {
				return result, fault.Locate(err, v.Rows[i][j].Position())
			}
		}
	}
	return relation{node: fixedRows(columns, rows), fields: fields}, nil
}

func (b *binder) castValue(value vector.Value, to schema.Type) (vector.Value, error) {
	if value.Type == to {
		return value, nil
	}
	e, err := b.env.Cast(expr.NewConst(value), to)
	if err != nil {
		return value, err
	}
	return evaluate(e)
}
