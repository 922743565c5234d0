package client

import (
	"context"
	"net/http"

	"github.com/ovate/ovate/internal/fault"
	"github.com/ovate/ovate/internal/query/sql/syntax"
	"github.com/ovate/ovate/internal/schema"
)

// ArrayType returns the type of a column that DatasourceColumns calls ARRAY, whatever its elements.
func (c *Client) ArrayType(ctx context.Context, datasource, column string) (schema.Type, error) {
	var headers [2][1]string // the name and the type
	err := c.manage(ctx, http.MethodPost, map[string]any{
		"query":        "SELECT " + syntax.QuoteName(column) + " FROM druid." + syntax.QuoteName(datasource) + " LIMIT 0",
		"resultFormat": "array", "header": true, "typesHeader": true,
	}, &headers, "/druid/v2/sql")
	t, _ := schema.ParseNativeType(headers[1][0])
	if err == nil && !t.IsArray() {
		err = fault.New(fault.Conflict, "column %q has just changed its type; try again", column)
	}
	return t, err
}
