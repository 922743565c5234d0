package middlemanager

import (
	"context"

	"github.com/ovate/ovate/internal/compaction"
	"github.com/ovate/ovate/internal/fault"
	"github.com/ovate/ovate/internal/indexing"
	"github.com/ovate/ovate/internal/metadata"
	"github.com/ovate/ovate/internal/task"
	"github.com/ovate/ovate/internal/timeline"
	"github.com/ovate/ovate/internal/vector"
)

// runCompaction rewrites what the task's base snapshot showed. Later appends are not among its inputs.
func (j *job) runCompaction(ctx context.Context) (work metadata.Publication, err error) {
	c := j.spec.Compaction
	if c.Settings != nil {
		// A change from now on finds this task on record, and revokes it.
		if _, version, err := j.store.Settings(ctx); err != nil || int64(version) != *c.Settings {
			j.log.Info("the settings under which the task was planned are not known to hold")
			return work, err
		}
	}
	base, err := j.store.SnapshotAt(ctx, j.Datasource, j.Base)
	if err != nil {
		return work, err
	}
	inputs, err := compaction.Inputs(base, c)
	if err != nil {
		if j.spec.Automatic() {
			j.log.Info("the task is no longer needed", "cause", err)
			return work, nil
		}
		return work, err
	}
	if err := compaction.CheckAgeing(base, inputs, c); err != nil {
		return work, err
	}
	groups, err := compaction.Groups(inputs, c)
	if err != nil {
		return work, err
	}
	if err := compaction.CheckFields(base, groups, c); err != nil {
		return work, err
	}
	j.log.Info("compacting", "segments", len(inputs), "groups", len(groups))
	j.env.Progress.Start(0)
	for _, group := range groups {
		if err := j.compact(ctx, group); err != nil {
			return work, err
		}
	}
	if !c.DryRun {
		work.Rewrite = &metadata.Rewrite{Inputs: inputs}
		work.KeepColumns, work.Redefine = !c.ChoosesColumns(), declaring(j.spec.Schema.Projections)
		work.Retypes = c.ChoosesColumns() && !c.Automatic
	}
	return work, nil
}

func (j *job) compact(ctx context.Context, group *compaction.Group) error {
	recipe, err := group.Recipe(j.spec)
	if err != nil {
		return err
	}
	emit := func(built indexing.Built) error {
		if j.spec.Compaction.DryRun {
			return nil
		}
		hidden := recipe.Describe(&built.Schema, built.Interval)
		if err := j.files.upload(ctx, built); err != nil {
			return err
		}
		j.files.uploads[len(j.files.uploads)-1].Hidden = hidden
		return nil
	}
	if recipe.Converts {
		env := j.env
		env.Input.Datasources = j.host.config.Datasources(timeline.Of(j.Datasource, group.Parts))
		return indexing.Run(ctx, &recipe.Spec, env, emit)
	}
	var read int64
	err = indexing.Write(ctx, &recipe.Spec, func(add func([]string, *vector.Batch) error) error {
		return j.rowsOf(ctx, group.Parts)(func(names []string, batch *vector.Batch) error {
			read += int64(batch.Rows)
			j.env.Progress.AddRows(task.RowCounts{Processed: int64(batch.Rows)})
			return add(names, batch)
		})
	}, j.env, emit)
	if least, most := compaction.RowsIn(group.Parts); err == nil && (read < least || read > most) {
		return fault.New(fault.Internal, "read %d rows of %v, whose segments show from %d to %d", read, group.Span, least, most)
	}
	return err
}
