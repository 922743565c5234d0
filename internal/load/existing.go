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
		t, _ := schema.ParseSQLType(column.SQLType) // Null stands for one that is unknown
		columns[i] = schema.Column{Name: column.Name, Type: t}
		if columns[i].Type.IsArray() && !options.Replace {
			if columns[i].Type, err = server.ArrayType(ctx, options.Datasource, column.Name); err != nil {
				return nil, err
			}
		}
	}
	return columns, nil
}

// typesToKeep returns the types of the columns that will outlast a load. Only a declaration makes
// a BOOLEAN, DATE or TIMESTAMP, and that outlasts the rows.
func typesToKeep(columns []schema.Column, replace bool) map[string]schema.Type {
	types := map[string]schema.Type{}
	for _, column := range columns {
		if !replace || column.Type == schema.Boolean || column.Type.IsTime() {
			types[column.Name] = column.Type
		}
	}
	return types
}
