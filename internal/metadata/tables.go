package metadata

import (
	"maps"
	"slices"

	"github.com/ovate/ovate/internal/schema"
	"github.com/ovate/ovate/internal/timeline"
)

// keepColumns lists the table's columns in its definition if a rewrite would leave one in no
// segment, and keeps the type of one that it would narrow. Only the commit can tell: two tasks may
// each take half of the segments.
func (c commit) keepColumns(before *timeline.Snapshot, hidden []hiding, uploads []Upload) error {
	change := timeline.Change{Hidden: map[timeline.SegmentID]schema.Intervals{}}
	for _, part := range hidden {
		if part.last {
			change.Hidden[part.Segment.ID] = schema.Unite(part.Segment.Interval)
		}
	}
	if len(change.Hidden) == 0 {
		return nil
	}
	return c.redefine(before.Datasource, func(definition *timeline.Definition) error {
		defined := before.WithDefinition(*definition)
		held := map[string]schema.Type{}
		note := func(columns []schema.Column) {
			for _, column := range columns {
				held[column.Name] = schema.Widest(held[column.Name], column.Type)
			}
		}
		note(defined.Apply(change).StoredColumns())
		for i := range uploads {
			note(uploads[i].Schema.Columns)
		}
		var stored []schema.Column
		for name, t := range held {
			stored = append(stored, schema.Column{Name: name, Type: t})
		}
		left := typesByName(definition.Show(stored))
		if slices.ContainsFunc(defined.Columns(), func(column schema.Column) bool { return left[column.Name] == schema.Null }) {
			definition.Keep(defined.Columns())
		}
		for _, column := range defined.Columns() {
			if now := left[column.Name]; column.Name != schema.TimeColumn && now != schema.Null && schema.Widest(now, column.Type) != now {
				definition.Widen(column.Name, column.Type)
			}
		}
		return nil
	})
}

func typesByName(columns []schema.Column) map[string]schema.Type {
	types := make(map[string]schema.Type, len(columns))
	for _, column := range columns {
		types[column.Name] = column.Type
	}
	return types
}

// releaseTypes lets the columns narrow again that no segment holds outside the times that a commit writes anew.
func (s *Store) releaseTypes(c commit, task standing, hidden []hiding, dropped schema.Intervals) error {
	if definition, err := loadDefinition(c.tx, task.datasourceName); err != nil || len(definition.Widened) == 0 {
		return err
	}
	current, err := s.advance(c.tx, s.catalog.latest(task.datasourceName), task.latest)
	if err != nil {
		return err
	}
	written := slices.Clone(dropped)
	for _, part := range hidden {
		written = append(written, part.Visible...)
	}
	others := current.Select(schema.Unite(schema.Eternity).Subtract(schema.Unite(written...)))
	held := typesByName(timeline.Of(task.datasourceName, others).StoredColumns())
	return c.redefine(task.datasourceName, func(definition *timeline.Definition) error {
		maps.DeleteFunc(definition.Widened, func(name string, _ schema.Type) bool { return held[name] == schema.Null })
		return nil
	})
}

// AgeingSetting is the kind of setting that holds a datasource's ageing policy.
const AgeingSetting = "ageing"

// endAgeing keeps a later table of the same name from losing detail by a policy that was previewed on this one.
func (s *Store) endAgeing(tx session, task standing) error {
	set, err := selectSettings(tx, `in_force = 1 AND kind = ? AND name = ?`, AgeingSetting, task.datasourceName)
	if len(set) == 0 {
		return err
	}
	return s.changeSetting(tx, AgeingSetting, task.datasourceName, Author{Name: task.id, Comment: "DROP TABLE"}, func([]byte) ([]byte, error) {
		return []byte(`{"stages":[]}`), nil
	})
}

// dropTable drops the segments of a task's base snapshot as a user's Drop would, and forgets the
// table's definition. It returns a sequence number that shows that.
func (s *Store) dropTable(tx session, serial TaskSerial, task standing) (timeline.Sequence, error) {
	if err := checkClaim(tx, serial, schema.Unite(schema.Eternity)); err != nil {
		return 0, err
	}
	m := marker{store: s, tx: tx, name: task.datasourceName, id: task.datasource, Marking: Marking{Sequence: task.latest}}
	parts, err := m.visible(func(segment *timeline.Segment) bool { return segment.Sequence <= task.base })
	if err != nil {
		return 0, err
	}
	c := commit{tx: tx, datasource: task.datasource, sequence: task.latest + 1, now: s.now().UnixMilli()}
	if err := c.redefine(task.datasourceName, func(definition *timeline.Definition) error {
		*definition = timeline.Definition{}
		return nil
	}); err != nil {
		return 0, err
	}
	if err := s.endAgeing(tx, task); err != nil {
		return 0, err
	}
	if len(parts) > 0 {
		err := m.drop(parts, "user", task.id)
		return m.Sequence, err
	}
	if err := c.record("drop", task.id); err != nil {
		return 0, err
	}
	return c.sequence, c.finish()
}
