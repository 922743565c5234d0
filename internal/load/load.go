// Package load is the ovate load command: it works out how some files are written, uploads them,
// and has one batch task store them. A server does the same working out at Path, for the console.
//
// Every value of every file is checked before anything is uploaded, with the readers that the
// task will use. A column gets a number type only if that keeps all its values. Where a file can
// be read in two ways, loading stops with a message that names the flag that settles it.
package load

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/ovate/ovate/internal/client"
	"github.com/ovate/ovate/internal/fault"
	"github.com/ovate/ovate/internal/input"
	"github.com/ovate/ovate/internal/schema"
	"github.com/ovate/ovate/internal/task"
)

// cleanupTimeout bounds the calls that are made after a failure or an interrupt.
const cleanupTimeout = 10 * time.Second

// Options are the command's arguments. Those after Replace override what would be inferred.
type Options struct {
	Paths      []string // "-" is Stdin
	Stdin      io.Reader
	Datasource string
	Replace    bool

	TimeColumn  string
	TimeFormat  string // a timestampSpec format
	Delimiter   string
	Quoting     *bool    // whether quotes enclose fields
	SkipLines   *int     // above the header
	DecimalMark string   // "." or ","
	Text        []string // columns to store as they are written
	Exclude     []string
	Types       map[string]string // SQL types by column, of those that keep all its values
}

// Run loads the files, and returns once their rows can be queried. Progress and findings go to
// messages. If ctx ends first, the task is stopped.
func Run(ctx context.Context, server *client.Client, options Options, messages io.Writer) error {
	if err := schema.ValidateName("--datasource", options.Datasource); err != nil {
		return err
	}
	started := time.Now()
	report := newReporter(messages, messages)
	defer report.clear()

	files, err := openFiles(ctx, options, report)
	if err != nil {
		return err
	}
	defer closeFiles(files)
	// Asking now also finds a wrong address or password before a long check of the files.
	existing, err := existingColumns(ctx, server, options)
	if err != nil {
		return err
	}
	table, err := infer(ctx, files, options, typesToKeep(existing, options.Replace), report)
	if err != nil {
		return err
	}
	if err := checkWidenings(ctx, server, options.Datasource, table.widened); err != nil {
		return err
	}
	table.describe(report)

	id, err := submit(ctx, server, table, options, report)
	if err != nil {
		return err
	}
	if err := await(ctx, server, id, table.rows, report); err != nil {
		return err
	}
	report.say("Loaded %s into %s in %s.", countOf(table.rows, "row"), options.Datasource, time.Since(started).Round(10*time.Millisecond))
	return nil
}

// Check reads the files as Run would for a new datasource, and writes what it infers to findings.
func Check(ctx context.Context, options Options, findings, progress io.Writer) error {
	report := newReporter(findings, progress)
	defer report.clear()
	files, err := openFiles(ctx, options, report)
	if err != nil {
		return err
	}
	defer closeFiles(files)
	table, err := infer(ctx, files, options, nil, report)
	if err == nil {
		table.describe(report)
	}
	return err
}

// submit uploads the files and queues their task, which from then on owns the uploads.
func submit(ctx context.Context, server *client.Client, table *table, options Options, report *reporter) (string, error) {
	var uploads []input.Upload
	release := func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanupTimeout)
		defer cancel()
		for _, upload := range uploads {
			_ = server.ReleaseUpload(ctx, upload.ID) // it would expire anyway
		}
	}
	for _, file := range table.files {
		content := &countingReader{Reader: io.NewSectionReader(file.data, 0, file.size)}
		stop := report.track("Uploading "+file.name, &content.count, file.size)
		upload, err := server.Upload(ctx, content, file.size)
		stop()
		if err == nil {
			if uploads = append(uploads, upload); !file.isUnchanged() || upload.Size != file.size {
				err = errors.New("it has changed since it was checked")
			}
		}
		if err != nil {
			release()
			return "", fmt.Errorf("uploading %s: %w", file.name, err)
		}
	}
	spec, err := table.taskSpec(options, uploads)
	if err != nil {
		release()
		return "", err
	}
	// An interrupt must not lose the id of a task that the server has accepted.
	submitting, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
	defer cancel()
	id, err := server.SubmitTask(submitting, spec)
	switch kind := fault.KindOf(err); {
	case err == nil:
	case kind == fault.Unavailable || kind == fault.Timeout:
		err = fmt.Errorf("the task may or may not have been accepted; look at the datasource before loading again: %w", err)
	default:
		release()
	}
	return id, err
}

func await(ctx context.Context, server *client.Client, id string, rows int64, report *reporter) error {
	err := server.WaitForTask(ctx, id, func(progress task.Payload) {
		if read := progress.RowStats.BuildSegments.Processed; read < rows {
			report.progress("Reading rows: %s of %s", humanize.Comma(read), humanize.Comma(rows))
		} else {
			report.progress("Writing segments: %s of %s rows", humanize.Comma(progress.RowsStored), humanize.Comma(rows))
		}
	})
	if err == nil || ctx.Err() == nil {
		return err
	}
	report.say("Stopping task %s.", id)
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanupTimeout)
	defer cancel()
	// It may have committed already, so its own outcome is the one to report.
	_ = server.StopTask(ctx, id)
	if err = server.WaitForTask(ctx, id, nil); err != nil && ctx.Err() != nil {
		return fault.New(fault.Canceled, "task %s has not stopped yet, and may still load the rows", id)
	}
	return err
}
