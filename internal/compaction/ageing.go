package compaction

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/ovate/ovate/internal/fault"
	"github.com/ovate/ovate/internal/query/aggregate"
	"github.com/ovate/ovate/internal/schema"
	"github.com/ovate/ovate/internal/task"
	"github.com/ovate/ovate/internal/timeline"
)

const maxStages = 16

// Stage is the form that rows take from some age on. What it leaves out, it takes from the stage before.
type Stage struct {
	After               string              `json:"after"`
	SegmentGranularity  *schema.Granularity `json:"segmentGranularity,omitempty"`
	QueryGranularity    *schema.Granularity `json:"queryGranularity,omitempty"`
	MetricsSpec         []json.RawMessage   `json:"metricsSpec,omitempty"`
	DimensionExclusions []string            `json:"dimensionExclusions,omitempty"`

	// NumericDimensions are the columns of numbers that the policy's author saw would be rolled up as dimensions.
	NumericDimensions []string `json:"-"`

	age     schema.Period
	metrics []task.Metric
}

// UnmarshalJSON refuses a field that it does not know: a slip in a policy could lose rows for good.
func (s *Stage) UnmarshalJSON(text []byte) error {
	type fields Stage
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	return decoder.Decode((*fields)(s))
}

// Lossy reports whether the stage changes rows, and not just the segments that hold them.
func (s *Stage) Lossy() bool {
	return s.QueryGranularity != nil || len(s.MetricsSpec)+len(s.DimensionExclusions) > 0
}

// Cutoff returns the time at which a chunk must have ended to be in the stage.
func (s *Stage) Cutoff(now int64) int64 { return Ago(now, s.age) }

// Ago returns the time a period before another, or the first there is.
func Ago(now int64, period schema.Period) int64 {
	then, err := period.AddTo(now, -1, time.UTC)
	if err != nil {
		return schema.MinTime
	}
	return then
}

// ParseAge reads a period that is not negative.
func ParseAge(text string) (schema.Period, error) {
	p, err := schema.ParsePeriod(text)
	if err == nil && min(p.Years, p.Months, p.Weeks, p.Days, p.Hours, p.Minutes, p.Seconds, p.Millis) < 0 {
		err = fault.New(fault.Invalid, "the period %s must not be negative", schema.Quote(text))
	}
	return p, err
}

// CompleteStages checks a policy as it was given, and returns each stage with all that it inherits.
func CompleteStages(given []Stage) ([]Stage, error) {
	if len(given) > maxStages {
		return nil, fault.New(fault.Limit, "there are %d stages, and the limit is %d", len(given), maxStages)
	}
	stages := slices.Clone(given)
	for i := range stages {
		var before *Stage
		if i > 0 {
			before = &stages[i-1]
		}
		if err := stages[i].complete(before); err != nil {
			return nil, fmt.Errorf("stages[%d]: %w", i, err)
		}
	}
	return stages, nil
}

func (s *Stage) complete(before *Stage) (err error) {
	const sample = 1_700_000_000_000 // any time would do for comparing lengths
	if s.age, err = ParseAge(s.After); err != nil {
		return fmt.Errorf("after: %w", err)
	}
	for _, g := range []*schema.Granularity{s.SegmentGranularity, s.QueryGranularity} {
		if g != nil && (g.IsAll() || g.IsNone()) {
			return fault.New(fault.Invalid, "a granularity must be a period, such as day or month, and not %s", g)
		}
	}
	if before != nil {
		finer := func(a, b *schema.Granularity) bool { return a != nil && b != nil && coarser(*b, *a, sample) }
		switch {
		case s.Cutoff(sample) >= before.Cutoff(sample):
			return fault.New(fault.Invalid, "after must be longer than that of the stage before")
		case finer(s.SegmentGranularity, before.SegmentGranularity) || finer(s.QueryGranularity, before.QueryGranularity):
			return fault.New(fault.Invalid, "a granularity must not be finer than that of the stage before")
		}
		s.SegmentGranularity, s.QueryGranularity = cmp.Or(s.SegmentGranularity, before.SegmentGranularity), cmp.Or(s.QueryGranularity, before.QueryGranularity)
		s.DimensionExclusions = slices.Concat(before.DimensionExclusions, s.DimensionExclusions)
		if err := s.inheritMetrics(before); err != nil {
			return err
		}
	}
	switch s.SegmentGranularity = cmp.Or(s.SegmentGranularity, s.QueryGranularity); {
	case s.SegmentGranularity == nil:
		return fault.New(fault.Invalid, "it needs a segmentGranularity or a queryGranularity")
	case s.QueryGranularity != nil && !nests(*s.QueryGranularity, *s.SegmentGranularity, sample):
		return fault.New(fault.Invalid, "segments of %s do not hold whole buckets of the queryGranularity %s", s.SegmentGranularity, s.QueryGranularity)
	}
	return s.parseMetrics()
}

func (s *Stage) parseMetrics() error {
	spec, err := task.Parse(Spec("t", []Job{{Interval: schema.Eternity, Change: Change{Stage: s}}}, nil))
	if err == nil {
		s.metrics = spec.Compaction.Metrics
	}
	return err
}

// inheritMetrics lets rows that are old enough to pass a stage by keep the sums that it would have kept.
func (s *Stage) inheritMetrics(before *Stage) error {
	if err := s.parseMetrics(); err != nil {
		return err
	}
	var inherited []json.RawMessage
	for i, earlier := range before.metrics {
		if !slices.ContainsFunc(s.metrics, named(earlier.Name)) {
			inherited = append(inherited, before.MetricsSpec[i])
		}
	}
	s.MetricsSpec = append(inherited, s.MetricsSpec...)
	return nil
}

func named(name string) func(task.Metric) bool {
	return func(m task.Metric) bool { return m.Name == name }
}

// CheckTotals refuses complete stages of which one counts or sums rows that an earlier one has made one of.
func CheckTotals(stages []Stage) error {
	for i := 1; i < len(stages); i++ {
		earlier := stages[i-1].metrics
		for _, m := range stages[i].metrics {
			if len(earlier) > 0 && m.Combine == aggregate.Sum && !slices.ContainsFunc(earlier, named(m.Name)) {
				return fault.New(fault.Invalid, "stages[%d]: the metric %s would miss the rows that an earlier stage rolls up; put it in the first stage that has a metricsSpec", i, schema.Quote(m.Name))
			}
		}
	}
	return nil
}

// NumericDimensions returns, in order, the columns of numbers that stay dimensions when some
// complete stages first roll rows up. Their sums then change.
func NumericDimensions(snapshot *timeline.Snapshot, stages []Stage) []string {
	first := slices.IndexFunc(stages, func(s Stage) bool { return len(s.metrics) > 0 })
	if first < 0 {
		return nil
	}
	schemas := schemasOf(slices.Collect(snapshot.All()))
	declared := &timeline.Schema{}
	for _, c := range snapshot.Definition.Columns {
		if !slices.ContainsFunc(schemas, func(stored *timeline.Schema) bool { return hasMetric(stored, c.Name) }) {
			declared.Columns = append(declared.Columns, c.Column)
		}
	}
	return numericDimensions(append(schemas, declared), stages[first].metrics, stages[first].DimensionExclusions)
}

func schemasOf(parts []timeline.Part) []*timeline.Schema {
	seen := map[*timeline.Schema]bool{}
	for _, part := range parts {
		seen[part.Segment.Schema] = true
	}
	return slices.Collect(maps.Keys(seen))
}

func numericDimensions(schemas []*timeline.Schema, metrics []task.Metric, excluded []string) (names []string) {
	for _, stored := range schemas {
		for _, c := range stored.Columns {
			if c.Type.IsNumeric() && c.Name != schema.TimeColumn && !hasMetric(stored, c.Name) &&
				!slices.Contains(excluded, c.Name) && !slices.ContainsFunc(metrics, named(c.Name)) {
				names = append(names, c.Name)
			}
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

// nests reports whether some buckets in a row of the outer granularity start where the inner's do.
func nests(inner, outer schema.Granularity, at int64) bool {
	for range 14 {
		if at = outer.Bucket(at).End; inner.Bucket(at).Start != at {
			return false
		}
	}
	return true
}

// CheckColumns refuses a stage that names a column that a datasource lacks, since a metric of a
// misspelt field would be null for good.
func (s *Stage) CheckColumns(snapshot *timeline.Snapshot) error {
	rolled := storedMetrics(snapshot)
	return checkAgeingMetrics(snapshot, slices.DeleteFunc(slices.Clone(s.metrics), func(m task.Metric) bool { return rolled[m.Name] }))
}

// CheckAgeing refuses a roll-up if the columns have changed since the preview: a metric's field has
// gone, or there is a new column of numbers, whose sums would fall if it were rolled up as a dimension.
func CheckAgeing(snapshot *timeline.Snapshot, inputs []timeline.Part, c *task.Compaction) error {
	if !c.Automatic {
		return nil
	}
	err := checkAgeingMetrics(snapshot, slices.DeleteFunc(slices.Clone(c.Metrics), func(m task.Metric) bool {
		return !slices.ContainsFunc(inputs, func(part timeline.Part) bool { return !hasMetric(part.Segment.Schema, m.Name) })
	}))
	if err != nil || len(c.Metrics) == 0 || c.DryRun {
		return err
	}
	raw := slices.DeleteFunc(schemasOf(inputs), func(stored *timeline.Schema) bool { return stored.Rollup })
	for _, name := range numericDimensions(raw, c.Metrics, c.Exclusions) {
		if !slices.Contains(c.NumericDimensions, name) && !slices.ContainsFunc(c.Metrics, func(m task.Metric) bool { return m.Field == name }) {
			return fault.New(fault.Invalid, "the column %s is new since the ageing policy was set, and rolling it up as a dimension would change its sums; "+
				"give it a metric, or preview and set the policy again as it is", schema.Quote(name))
		}
	}
	return nil
}

// checkAgeingMetrics also refuses a metric of integers on a column of fractions, which it would cut off each row for good.
func checkAgeingMetrics(snapshot *timeline.Snapshot, metrics []task.Metric) error {
	for _, metric := range metrics {
		hasFractions := func(c schema.Column) bool { return c.Name == metric.Field && c.Type.Untimed().IsFloating() }
		if metric.Type.Untimed() == schema.Long && !metric.IsCount() && slices.ContainsFunc(snapshot.Columns(), hasFractions) {
			return fault.New(fault.Invalid, "the metric %s is of integers, and would drop the fractions of %s; use one of doubles, such as doubleSum",
				schema.Quote(metric.Name), schema.Quote(metric.Field))
		}
	}
	return checkMetrics(snapshot, metrics)
}

func hasMetric(stored *timeline.Schema, name string) bool {
	return slices.ContainsFunc(stored.Metrics, func(m schema.Metric) bool { return m.Name == name })
}

// changeFor returns what the stage has yet to do to a segment's rows.
func (s *Stage) changeFor(segment *timeline.Segment) (change Change) {
	stored := segment.Schema
	change.Truncates = s.QueryGranularity != nil && coarser(*s.QueryGranularity, stored.QueryGranularity, segment.Interval.Start)
	if change.Truncates || len(s.metrics) > 0 && !stored.Rollup ||
		slices.ContainsFunc(s.metrics, func(m task.Metric) bool { return !hasMetric(stored, m.Name) }) ||
		slices.ContainsFunc(stored.Columns[min(1, len(stored.Columns)):], func(c schema.Column) bool {
			return slices.Contains(s.DimensionExclusions, c.Name) && !hasMetric(stored, c.Name)
		}) {
		change.Stage = s
	}
	return change
}

// ageingOf returns what the last stage that a segment has reached does to it, and the times that
// its rows then have. No chunk is made across a boundary of the retention rules.
func (p *Policy) ageingOf(segment *timeline.Segment, now int64) (change Change, span schema.Interval, stage int) {
	for stage = len(p.Stages) - 1; stage >= 0; stage-- {
		s := &p.Stages[stage]
		for _, target := range []*schema.Granularity{s.SegmentGranularity, s.QueryGranularity} {
			if target == nil {
				continue
			}
			if span = (&task.Compaction{SegmentGranularity: target}).Widen(segment.Interval); span.End > s.Cutoff(now) {
				break
			}
			change = s.changeFor(segment)
			straddles := target.Bucket(span.Start) != span
			switch {
			case span == segment.Interval, straddles && !change.Truncates:
				return change, segment.Interval, stage
			case !p.isCut(span):
				change.Chunks = target
				return change, span, stage
			}
		}
	}
	return Change{}, segment.Interval, -1
}

// StageOf returns the place of the last stage that a segment has reached, or -1.
func (p *Policy) StageOf(segment *timeline.Segment, now int64) int {
	_, _, stage := p.ageingOf(segment, now)
	return stage
}
