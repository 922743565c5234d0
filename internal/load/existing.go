package load

import (
	"context"

	"github.com/ovate/ovate/internal/client"
	"github.com/ovate/ovate/internal/schema"
)

// existingColumns returns the columns of a datasource, if it exists.
func existingColumns(ctx context.Context, server *client.Client, options Options) ([]schema.Column, error) {
	listed, err := server.DatasourceColumns(ctx, options.Datasource)
	if err != nil {
		return nil, err
	}
	columns := make([]schema.Column, len(listed))
	for i, column := range listed {
		columns[i] = schema.Column{Name: column.Name, Type: typeNamed(column.SQLType)}
		if columns[i].Type.IsArray() && !options.Replace {
			if columns[i].Type, err = server.ArrayType(ctx, options.Datasource, column.Name); err != nil {
				return nil, err
			}
		}
	}
	return columns, nil
}

// typeNamed returns the first type that has an SQL name, or Null.
func typeNamed(sqlName string) schema.Type {
	for t := schema.Null; t <= schema.HyperUnique; t++ {
		if t.SQLName() == sqlName {
			return t
		}
	}
	return schema.Null
}

// typesToKeep returns the types of the columns that will outlast a load. Only a declaration makes
// a BOOLEAN, DATE or TIMESTAMP, and that outlasts the rows.
func typesToKeep(columns []schema.Column, replace bool) map[string]schema.Type {
	types := map[string]schema.Type{}
	for _, column := range columns {
		if !replace || column.Type == schema.Boolean || isTime(column.Type) {
			types[column.Name] = column.Type
		}
	}
	return types
}

func isTime(t schema.Type) bool { return t == schema.Timestamp || t == schema.Date }
