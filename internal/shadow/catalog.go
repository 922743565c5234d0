package shadow

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/ovate/ovate/internal/access"
	"github.com/ovate/ovate/internal/api"
	"github.com/ovate/ovate/internal/forward"
	"github.com/ovate/ovate/internal/query"
	"github.com/ovate/ovate/internal/schema"
)

const (
	datasourcesPath = "/druid/v2/datasources"
	columnsSQL      = `SELECT TABLE_NAME, COLUMN_NAME, DATA_TYPE FROM INFORMATION_SCHEMA.COLUMNS WHERE TABLE_SCHEMA = 'druid'`
	// sparePatience is how long a list waits for an old cluster that is only there to fall back on.
	sparePatience = time.Second
)

// catalog shows one request each datasource as the side that would answer for it has it. It is for one goroutine.
type catalog struct {
	old      *oldCluster
	settings *Settings
	client   http.Header

	columns map[string][]schema.Column // the old cluster's, once they have been asked for
}

// fetch fails only if the old cluster has datasources of which Ovate may know nothing.
func (c *catalog) fetch(ctx context.Context, path string, body, into any) error {
	if c.settings.mostCautious == Shadow {
		if err := c.old.fetch(ctx, c.client, path, body, into); err != nil {
			return unanswered(err)
		}
		return nil
	}
	brief, cancel := context.WithTimeout(ctx, sparePatience)
	defer cancel()
	_ = c.old.fetch(brief, c.client, path, body, into)
	return context.Cause(ctx)
}

func (c *catalog) shows(ctx context.Context, datasource string) bool {
	return c.settings.modeOf(datasource) != Alone && datasource != schema.EventsDatasource &&
		access.CallerOf(ctx).May(access.InspectDatasource(datasource))
}

// tables adds the old cluster's datasources to Ovate's own.
func (c *catalog) tables(ctx context.Context, own []string) ([]string, error) {
	var theirs []string
	if err := c.fetch(ctx, datasourcesPath, nil, &theirs); err != nil {
		return nil, err
	}
	all := append(slices.Clip(own), slices.DeleteFunc(theirs, func(name string) bool { return !c.shows(ctx, name) })...)
	slices.Sort(all)
	return slices.Compact(all), nil
}

// table takes Ovate's own of that name, or nil.
func (c *catalog) table(ctx context.Context, name string, own *query.Table) (*query.Table, error) {
	if !c.shows(ctx, name) || own != nil && c.settings.modeOf(name) != Shadow {
		return own, nil
	}
	if c.columns == nil {
		var rows [][3]string
		if err := c.fetch(ctx, sqlPath, map[string]string{"query": columnsSQL, "resultFormat": "array"}, &rows); err != nil {
			return nil, err
		}
		c.columns = map[string][]schema.Column{}
		for _, row := range rows {
			c.columns[row[0]] = append(c.columns[row[0]], schema.Column{Name: row[1], Type: typeNamed(row[2])})
		}
	}
	if columns := c.columns[name]; columns != nil {
		return &query.Table{Name: name, Columns: columns}, nil
	}
	return own, nil
}

// typeNamed shows a type that Ovate lacks as JSON, which clients take for an opaque one.
func typeNamed(sqlName string) schema.Type {
	if t, known := schema.ParseSQLType(sqlName); known {
		return t
	}
	return schema.JSON
}

// Datasources adds the old cluster's to a list of Ovate's own.
func (f *Front) Datasources(r *http.Request, own []string) ([]string, error) {
	settings := f.host.Settings()
	if use, err := UseOf(r.Header, nil); err != nil || use == Never || settings.mostCautious == Alone {
		return own, err
	}
	return (&catalog{old: f.old, settings: settings, client: r.Header}).tables(r.Context(), own)
}

// ServeFields answers a request for a datasource's dimensions or metrics, unless Ovate is to give its
// own. The caller may read the datasource that the path names.
func (f *Front) ServeFields(w http.ResponseWriter, r *http.Request, isHere func() (bool, error)) (answered bool, err error) {
	ctx, datasource, c := r.Context(), r.PathValue("name"), &catalog{settings: f.host.Settings()}
	// A name with dots or slashes could lead the old cluster to another path than that whose rights were checked.
	if use, err := UseOf(r.Header, nil); err != nil || use == Never || !c.shows(ctx, datasource) || schema.ValidateName("", datasource) != nil {
		return false, err
	}
	if c.settings.modeOf(datasource) == Shadow {
		if err := f.checkThere(ctx, c.settings, r.Header, datasource, isHere); err != nil {
			return false, err
		}
	} else if here, err := isHere(); err != nil || here {
		return false, err
	}
	_, ending, _ := strings.Cut(r.Pattern, "{name}")
	path := datasourcesPath + "/" + url.PathEscape(datasource) + ending
	if interval := r.URL.Query().Get("interval"); interval != "" {
		path += "?" + url.Values{"interval": {interval}}.Encode()
	}
	var fields json.RawMessage
	if err := f.old.fetch(ctx, r.Header, path, nil, &fields); err != nil {
		return false, unanswered(err)
	}
	w.Header().Set(forward.AnsweredByHeader, byOldCluster)
	return true, api.WriteJSON(w, http.StatusOK, fields)
}
