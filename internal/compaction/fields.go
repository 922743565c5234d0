package compaction

import (
	"slices"

	"github.com/ovate/ovate/internal/fault"
	"github.com/ovate/ovate/internal/schema"
	"github.com/ovate/ovate/internal/task"
	"github.com/ovate/ovate/internal/timeline"
)

// CheckFields refuses a compaction that reads what is not there, since it would store nulls in
// place of values that cannot be restored. A column that only other time chunks have is no mistake.
func CheckFields(snapshot *timeline.Snapshot, groups []*Group, c *task.Compaction) error {
	if !c.ChoosesColumns() && c.Filter == nil {
		return nil
	}
	for _, dimension := range c.Dimensions {
		if err := checkFields(snapshot, "dimensionsSpec", dimension.Name); err != nil {
			return err
		}
	}
	if c.Filter != nil {
		if err := checkFields(snapshot, "transformSpec.filter", c.Filter.Fields...); err != nil {
			return err
		}
	}
	rolled := storedMetrics(snapshot)
	for _, g := range groups {
		computed := g.chooseMetrics(&task.DataSchema{}, c)
		metrics := slices.DeleteFunc(slices.Clone(c.Metrics), func(m task.Metric) bool {
			_, replaces := g.family.types[m.Name]
			return !computed[m.Name] || rolled[m.Name] && !replaces
		})
		if err := checkMetrics(snapshot, metrics); err != nil {
			return err
		}
		for _, metric := range metrics {
			if err := g.checkReplaced(metric); err != nil {
				return err
			}
		}
	}
	return nil
}

// checkReplaced refuses to compute a metric in place of a stored column where there is nothing to compute it from.
func (g *Group) checkReplaced(metric task.Metric) error {
	fields := []string{metric.Field}
	if metric.Expression != nil {
		fields = metric.Expression.Fields
	}
	if metric.IsCount() || len(fields) == 0 {
		return nil
	}
	for _, part := range g.Parts {
		if stored := part.Segment.Schema.Columns; hasAny(stored, metric.Name) && !hasAny(stored, fields...) {
			return fault.New(fault.Invalid, "the metric %s reads %s, which a segment of %v lacks, so its stored values would be lost; to keep them, read %[1]s",
				schema.Quote(metric.Name), schema.Quote(fields[0]), part.Segment.Interval)
		}
	}
	return nil
}

func checkMetrics(snapshot *timeline.Snapshot, metrics []task.Metric) error {
	for _, metric := range metrics {
		if err := checkFields(snapshot, "the metric "+schema.Quote(metric.Name), append(metric.FormulaFields(), metric.Field, metric.TimeField)...); err != nil {
			return err
		}
	}
	return nil
}

func checkFields(snapshot *timeline.Snapshot, reader string, fields ...string) error {
	columns := snapshot.Columns()
	for _, field := range fields {
		if field != "" && len(columns) > 0 && !hasAny(columns, field) {
			return fault.New(fault.Invalid, "%s reads %s, which is no column of %s", reader, schema.Quote(field), schema.Quote(snapshot.Datasource))
		}
	}
	return nil
}

func hasAny(columns []schema.Column, names ...string) bool {
	return slices.ContainsFunc(columns, func(c schema.Column) bool { return slices.Contains(names, c.Name) })
}

// storedMetrics returns the names that are metrics in some segment.
func storedMetrics(snapshot *timeline.Snapshot) map[string]bool {
	names := map[string]bool{}
	for part := range snapshot.All() {
		for _, metric := range part.Segment.Schema.Metrics {
			names[metric.Name] = true
		}
	}
	return names
}
