package load

import (
	"context"
	"fmt"

	"github.com/ovate/ovate/internal/client"
	"github.com/ovate/ovate/internal/query/sql/syntax"
	"github.com/ovate/ovate/internal/schema"
)

// checkWidenings refuses a fraction for a column that has an integer which a double would round,
// since queries of that row would then fail.
func checkWidenings(ctx context.Context, server *client.Client, datasource string, widened []*fit) error {
	for _, column := range widened {
		from, value := "druid."+syntax.QuoteName(datasource)+" AS t", "t."+syntax.QuoteName(column.name)
		if column.held.IsArray() {
			from, value = from+", UNNEST("+value+") AS u(n)", "u.n"
		}
		var huge client.Result
		query := fmt.Sprintf("SELECT 1 FROM %s WHERE %s NOT BETWEEN -%d AND %[3]d LIMIT 1", from, value, int64(schema.MaxExactLong))
		if err := server.Query(ctx, query, &huge); err != nil {
			return err
		}
		if len(huge.Rows) > 0 {
			return column.refuse(column.fraction, besideHugeIntegers)
		}
	}
	return nil
}
