package load

import (
	"context"
	"fmt"

	"github.com/ovate/ovate/internal/client"
	"github.com/ovate/ovate/internal/fault"
	"github.com/ovate/ovate/internal/query/sql/syntax"
	"github.com/ovate/ovate/internal/schema"
)

// widening is a fraction for a column of integers, or a list for one of text. Whether queries of
// the rows that are there would then fail depends on those rows.
type widening struct {
	*fit
	cause *example
}

func (w widening) refusal() error {
	if w.held != schema.String {
		return w.refuse(w.cause, besideHugeIntegers)
	}
	return doubt{
		fault.New(fault.Invalid, "%s: column %q has single values in the datasource, and the list %s would make it a multi-value string, "+
			"which MIN and some other functions refuse; leave it out with --exclude, or allow that with --text %q",
			w.cause.place, w.name, schema.Quote(w.cause.text), w.name),
		[]choice{{"text", w.name}},
	}
}

// checkWidenings refuses those that would make queries of a datasource's rows fail.
func checkWidenings(ctx context.Context, server *client.Client, datasource string, widened []widening) error {
	for _, w := range widened {
		if harms, err := w.harms(ctx, server, datasource); err != nil {
			return err
		} else if harms {
			return w.refusal()
		}
	}
	return nil
}

func (w widening) harms(ctx context.Context, server *client.Client, datasource string) (bool, error) {
	from, value := "druid."+syntax.QuoteName(datasource)+" AS t", "t."+syntax.QuoteName(w.name)
	hasRow := func(condition string) (bool, error) {
		var found client.Result
		err := server.Query(ctx, "SELECT 1 FROM "+from+" WHERE "+condition+" LIMIT 1", &found)
		return len(found.Rows) > 0, err
	}
	if w.held == schema.String { // SQL has one name for text of single values and of several
		if hasLists, err := hasRow("MV_LENGTH(" + value + ") > 1"); hasLists || err != nil {
			return false, err
		}
		return hasRow(value + " IS NOT NULL")
	}
	if w.held.IsArray() {
		from, value = from+", UNNEST("+value+") AS u(n)", "u.n"
	}
	return hasRow(fmt.Sprintf("%s NOT BETWEEN -%d AND %[2]d", value, int64(schema.MaxExactLong)))
}
