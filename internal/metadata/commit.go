package metadata

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/ovate/ovate/internal/fault"
	"github.com/ovate/ovate/internal/schema"
	"github.com/ovate/ovate/internal/timeline"
)

// Upload is a segment that is durable in deep storage and not yet visible.
type Upload struct {
	File     File
	Size     int64
	Checksum uint32
	Interval schema.Interval
	Rows     int64
	Schema   timeline.Schema
	Shard    *timeline.Shard
	// Hidden is times that a rewrite's inputs did not show, and so has no rows in. It is for a task of one part.
	Hidden schema.Intervals
}

// Publication is the work of one part of a task.
type Publication struct {
	Uploads []Upload
	// Drop is what a replace hides besides the time chunks of its uploads.
	Drop schema.Intervals
	// Rewrite, if set, says what to hide in place of those. It is for a task of one part.
	Rewrite *Rewrite
	// Redefine, if set, changes the datasource's definition in the same commit. It may be called more than once.
	Redefine func(*timeline.Definition) error
	// DropTable drops all of the base snapshot, so that it can be restored, and clears the definition. It stands alone.
	DropTable bool
	// KeepColumns keeps in the table the columns that a Rewrite takes out of every segment, and the types of all.
	KeepColumns bool
	// Retypes lets a Rewrite narrow the types that were so kept, as a replace can.
	Retypes bool
	// Unreadable counts the part's rows that were left out. MaxUnreadable bounds those of all parts.
	Unreadable, MaxUnreadable int64
	Diary                     Diary
}

// Commit records an attempt's work as the result of its part. With the last part, it publishes
// them all and marks the task as succeeded, all or nothing. It returns the first sequence number
// that shows the task's work, which is the present one if there was none, or 0 while other parts
// are open. Repeating a commit that was made changes nothing.
//
// An append only adds. A replace also hides what its base snapshot showed in the time chunks of
// its uploads and in Drop, all of which it must have claimed. A rewrite hides its inputs.
func (s *Store) Commit(ctx context.Context, fence Fence, work Publication) (sequence timeline.Sequence, err error) {
	defer s.catalog.doubt()()
	err = s.asAttempt(ctx, fence, func(tx session, task standing) error {
		switch sequence = task.committed; {
		case task.state == Failed:
			return ErrRevoked
		case task.partDone:
			return nil
		}
		results, err := s.finishPart(tx, fence.Attempt, task, work)
		if err == nil && len(results) > 0 {
			sequence, err = s.publish(tx, fence.Attempt.Task, task, results, work)
		}
		if err != nil {
			return err
		}
		return saveDiary(tx, fence.Attempt, work.Diary)
	})
	if err != nil {
		return 0, err
	}
	return sequence, nil
}

func (s *Store) publish(tx session, serial TaskSerial, task standing, results []result, whole Publication) (_ timeline.Sequence, err error) {
	if whole.DropTable {
		sequence, err := s.dropTable(tx, serial, task)
		if err != nil {
			return 0, err
		}
		return sequence, s.succeed(tx, serial, sequence)
	}
	whole.Uploads = nil
	for _, result := range results {
		whole.Uploads = append(whole.Uploads, result.uploads...)
	}
	var hidden []hiding
	var before *timeline.Snapshot
	if whole.Rewrite != nil {
		hidden, before, err = s.findRewritten(tx, serial, task, whole.Rewrite.Inputs)
	} else {
		hidden, err = s.findReplaced(tx, serial, task, whole)
	}
	if err != nil {
		return 0, err
	}
	sequence := task.latest
	if len(whole.Uploads) > 0 || len(hidden) > 0 || whole.Redefine != nil {
		sequence++
		c := commit{tx: tx, datasource: task.datasource, sequence: sequence, now: s.now().UnixMilli()}
		if before != nil {
			err = c.keepColumnOrder(before)
		}
		if err == nil && before != nil && whole.KeepColumns {
			err = c.keepColumns(before, hidden, whole.Uploads)
		}
		if err == nil && (whole.Rewrite == nil || whole.Retypes) {
			err = s.releaseTypes(c, task, hidden, whole.Drop)
		}
		if err == nil && whole.Redefine != nil {
			err = s.redefineAndRevoke(c, serial, task, whole.Redefine)
		}
		if err == nil && whole.Rewrite == nil {
			err = c.noteLoadedText(task.datasourceName, whole.Uploads)
		}
		if err == nil {
			err = c.apply(task, results, hidden, whole.Rewrite != nil)
		}
		if err == nil && whole.Rewrite != nil {
			err = inheritLease(tx, whole.Rewrite.Inputs, whole.Uploads)
		}
		if err != nil {
			return 0, err
		}
	}
	return sequence, s.succeed(tx, serial, sequence)
}

func (s *Store) succeed(tx session, serial TaskSerial, sequence timeline.Sequence) error {
	if _, err := tx.exec(`UPDATE tasks SET state = 'succeeded', finished_at = ?, committed_in = ? WHERE serial = ?`,
		s.now().UnixMilli(), sequence, serial); err != nil {
		return err
	}
	return releaseClaim(tx, serial)
}

// hiding is a part of a segment that a commit hides.
type hiding struct {
	timeline.Part
	last bool // nothing of the segment stays visible
}

func (s *Store) findReplaced(tx session, serial TaskSerial, task standing, work Publication) ([]hiding, error) {
	touched := slices.Clone(work.Drop)
	if task.replaces {
		for _, upload := range work.Uploads {
			touched = append(touched, upload.Interval)
		}
	}
	if touched = schema.Unite(touched...); len(touched) == 0 {
		return nil, nil
	}
	if err := checkClaim(tx, serial, touched); err != nil {
		return nil, err
	}
	// Inside the claim only appends can have been committed since the base snapshot, so the
	// older segments show there now exactly what they showed then.
	current, err := s.advance(tx, s.catalog.latest(task.datasourceName), task.latest)
	if err != nil {
		return nil, err
	}
	surviving := map[timeline.SegmentID]bool{}
	for _, part := range current.Select(schema.Unite(schema.Eternity).Subtract(touched)) {
		surviving[part.Segment.ID] = true
	}
	replaced, err := s.replacedWhileDropped(tx, task.datasourceName, task.latest, touched)
	if err != nil {
		return nil, err
	}
	for _, part := range current.Replaced(task.base, touched) {
		replaced = append(replaced, hiding{part, !surviving[part.Segment.ID]})
	}
	return replaced, nil
}

// commit writes the rows of one sequence number.
type commit struct {
	tx         session
	owner      owner
	datasource int64
	sequence   timeline.Sequence
	now        int64
}

func (c commit) apply(task standing, results []result, hidden []hiding, rewrites bool) error {
	kind, cause := "append", "replaced"
	switch {
	case rewrites:
		kind, cause = "rewrite", "rewritten"
	case task.replaces:
		kind = "replace"
	}
	if err := c.record(kind, task.id); err != nil {
		return err
	}
	for _, result := range results {
		c.owner = owner{attempt: result.attempt}
		for i := range result.uploads {
			if err := c.add(&result.uploads[i]); err != nil {
				return err
			}
		}
	}
	for _, part := range hidden {
		if err := c.hide(part, cause); err != nil {
			return err
		}
	}
	return c.finish()
}

// record says who made the commit. Its primary key refuses a second one under the same number.
func (c commit) record(kind, author string) error {
	_, err := c.tx.exec(`INSERT INTO commits (datasource_id, sequence, kind, author, committed_at) VALUES (?, ?, ?, ?, ?)`,
		c.datasource, c.sequence, kind, author, c.now)
	return err
}

func (c commit) finish() error {
	_, err := c.tx.exec(`UPDATE datasources SET sequence = ? WHERE id = ?`, c.sequence, c.datasource)
	return err
}

func (c commit) add(upload *Upload) error {
	if upload.Interval.Empty() || !schema.Eternity.Covers(upload.Interval) {
		return fault.New(fault.Internal, "%s has the impossible interval %v", upload.File.Path, upload.Interval)
	}
	swapped, err := c.tx.exec(`UPDATE files SET state = 'committed', changed_at = ?, size = ?, crc32c = ?
		WHERE id = ? AND path = ? AND state = 'registered' AND task_serial = ? AND attempt = ? AND COALESCE(lease_id, 0) = ?`,
		c.now, upload.Size, upload.Checksum, upload.File.ID, upload.File.Path, c.owner.attempt.Task, c.owner.attempt.Number, c.owner.lease)
	if err != nil {
		return err
	}
	if swapped == 0 {
		return fault.New(fault.Conflict, "%s is not registered to this attempt", upload.File.Path)
	}
	fingerprint, err := saveSchema(c.tx, &upload.Schema)
	if err != nil {
		return err
	}
	shard, err := json.Marshal(upload.Shard)
	if err != nil {
		return err
	}
	_, err = c.tx.exec(`INSERT INTO segments (id, datasource_id, start_ms, end_ms, row_count, fingerprint, added_in, shard)
		VALUES (?, ?, ?, ?, ?, ?, ?, NULLIF(?, 'null'))`,
		upload.File.ID, c.datasource, upload.Interval.Start, upload.Interval.End, upload.Rows, fingerprint, c.sequence, string(shard))
	if err != nil {
		return err
	}
	return c.hide(hiding{Part: timeline.Part{Segment: &timeline.Segment{ID: upload.File.ID}, Visible: upload.Hidden}}, "empty")
}

func (c commit) hide(part hiding, cause string) error {
	for _, interval := range part.Visible {
		if _, err := c.tx.exec(`INSERT INTO hidden_intervals (segment_id, start_ms, end_ms, datasource_id, hidden_in, cause)
			VALUES (?, ?, ?, ?, ?, ?)`, part.Segment.ID, interval.Start, interval.End, c.datasource, c.sequence, cause); err != nil {
			return err
		}
	}
	if !part.last {
		return nil
	}
	_, err := c.tx.exec(`UPDATE segments SET hidden_in = ? WHERE id = ?`, c.sequence, part.Segment.ID)
	return err
}
