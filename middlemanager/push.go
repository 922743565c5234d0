package middlemanager

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"sync"

	"github.com/dustin/go-humanize"

	"github.com/ovate/ovate/internal/fault"
	"github.com/ovate/ovate/internal/headroom"
	"github.com/ovate/ovate/internal/input"
	"github.com/ovate/ovate/internal/live"
	"github.com/ovate/ovate/internal/memory"
	"github.com/ovate/ovate/internal/metadata"
	"github.com/ovate/ovate/internal/schema"
	"github.com/ovate/ovate/internal/timeline"
)

// largePushBytes of rows in memory are worth a segment of their own, and too much for one row of the log.
const largePushBytes = 8 << 20

var messageReaders = sync.Pool{New: func() any { return new(input.MessageReader) }}

// Push stores a body of JSON events under a lease, all or nothing, and returns once they are
// durable and visible. The key may be empty. With live.ErrMoved nothing was stored.
func (m *MiddleManager) Push(ctx context.Context, lease timeline.LeaseID, key string, body []byte) (metadata.Receipt, error) {
	r, err := m.runner(lease)
	if err != nil {
		return metadata.Receipt{}, err
	}
	log, ok := r.source.(*pushLog)
	if !ok {
		return metadata.Receipt{}, live.ErrMoved
	}
	r.pushing.Add(1)
	defer r.pushing.Add(-1)
	if err := r.await(ctx, r.ready); err != nil {
		return metadata.Receipt{}, err
	}
	receipt, err := log.push(ctx, key, body)
	if errors.Is(err, metadata.ErrLeaseLost) {
		r.end(err)
		err = live.ErrMoved
	}
	return receipt, err
}

func (p *pushLog) push(ctx context.Context, key string, body []byte) (metadata.Receipt, error) {
	if p.closed.isSet() {
		return metadata.Receipt{}, live.ErrMoved
	}
	if key == "" {
		return p.accept(ctx, body, nil)
	}
	unlock, err := p.lockKey(ctx, key)
	if err != nil {
		return metadata.Receipt{}, err
	}
	defer unlock()
	sum := sha256.Sum256(body)
	this := &metadata.PushKey{Key: key, BodyHash: hex.EncodeToString(sum[:])}
	switch first, err := p.store.FindKey(ctx, p.grant.Lease, key); {
	case err != nil:
		return metadata.Receipt{}, err
	case first == nil:
		return p.accept(ctx, body, this)
	case first.BodyHash != this.BodyHash:
		return metadata.Receipt{}, fault.New(fault.Conflict, "the Idempotency-Key %s was used for another body", schema.Quote(key))
	case p.closed.isSet():
		return metadata.Receipt{}, live.ErrMoved
	default:
		return first.Receipt, p.announce(ctx)
	}
}

// lockKey makes a retry wait for the outcome of the push that it repeats.
func (p *pushLog) lockKey(ctx context.Context, key string) (unlock func(), err error) {
	for {
		p.keysMu.Lock()
		holder, taken := p.inFlight[key]
		if !taken {
			holder = newLatch()
			p.inFlight[key] = holder
		}
		p.keysMu.Unlock()
		if !taken {
			return func() {
				p.keysMu.Lock()
				defer p.keysMu.Unlock()
				delete(p.inFlight, key)
				holder.set()
			}, nil
		}
		select {
		case <-holder.done:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

// accept stores a push that is not a repeat.
func (p *pushLog) accept(ctx context.Context, body []byte, key *metadata.PushKey) (receipt metadata.Receipt, err error) {
	var reserved int64
	defer func() {
		if p.host.streams.rows.Release(reserved); err == nil {
			p.host.config.Meter.CountRows(p.grant.Datasources[timeline.Kept], receipt.Kept)
		}
	}()
	delivery, err := p.convert(ctx, body, &reserved)
	if err != nil {
		return receipt, err
	}
	receipt = metadata.Receipt{Kept: live.CountRows(delivery.Batches[timeline.Kept]), Filtered: live.CountRows(delivery.Batches[timeline.Filtered])}
	if key != nil {
		key.Receipt = receipt
	}
	if receipt.Kept > 0 && reserved >= min(largePushBytes, p.host.streams.sealBytes) {
		return receipt, p.sealAtOnce(ctx, delivery, key)
	}

	if err := p.show(ctx, &delivery); err != nil {
		return receipt, err
	}
	pending := &pendingPush{metadata.LogEntry{Payload: live.EncodePush(delivery), Key: key}, delivery, make(chan error, 1)}
	select {
	case p.queue <- pending:
	case <-p.closed.done:
		return receipt, live.ErrMoved
	case <-ctx.Done():
		return receipt, context.Cause(ctx)
	}
	if err = <-pending.done; err == nil {
		reserved = 0 // it is the buffer's now
	}
	return receipt, err
}

// sealAtOnce makes segments of a push, which needs no position and holds up no other.
func (p *pushLog) sealAtOnce(ctx context.Context, delivery live.Delivery, key *metadata.PushKey) error {
	switch err := p.publish(p.reading, metadata.Seal{Key: key}, delivery.Batches); {
	case err == nil:
		return p.write(ctx, func() error { return cmp.Or(p.announce(ctx), p.learnColumns(ctx)) })
	case p.reading.Err() != nil && !errors.Is(err, errInDoubt):
		return live.ErrMoved
	default:
		return err
	}
}

// convert reads a whole push, adding to reserved the memory that it takes for the rows.
func (p *pushLog) convert(ctx context.Context, body []byte, reserved *int64) (delivery live.Delivery, err error) {
	if err := p.reserve(0); err != nil {
		return delivery, err // before the cost of parsing
	}
	// The rows could not be sealed, and in a single process their log would take the headroom.
	if err := headroom.Check(p.host.config.Dir, int64(len(body))); err != nil {
		return delivery, fault.New(fault.Busy, "%w", err)
	}
	snapshot, err := p.store.Snapshot(ctx, p.grant.Datasources[timeline.Kept])
	if err != nil {
		return delivery, err
	}
	p.learnFrom(snapshot) // a statement may just have dropped or converted a column
	types, text := p.declaredTypes(snapshot), textColumns(snapshot)
	long := input.HasLongRecord(body)
	if long { // first, so that ordinary pushes do not queue behind those that wait here
		leave, err := memory.LongRecords.Take(ctx)
		if err != nil {
			return delivery, err
		}
		defer leave()
	}
	leave, err := p.host.streams.parsing.Take(ctx)
	if err != nil {
		return delivery, err
	}
	defer leave()
	keep := func(output timeline.Output, batch *live.Batch) error {
		if batch == nil {
			return nil
		}
		types.keepFloats(batch)
		bytes, most := batch.Bytes(), p.host.streams.rows.Limit()/2
		if *reserved+bytes > most {
			return fault.New(fault.Limit, "the push's rows take more than %s of memory; send fewer at a time, or raise --memory", humanize.IBytes(uint64(most)))
		}
		if err := p.reserve(bytes); err != nil {
			return err
		}
		*reserved += bytes
		delivery.Batches[output] = append(delivery.Batches[output], batch)
		return nil
	}
	reader := messageReaders.Get().(*input.MessageReader)
	err = reader.ReadJSON(ctx, "the push", body, p.converter.Request(), func(rows *input.Rows) error {
		rows, err := types.fit(rows, p.undeclaredAmong(text))
		if err != nil {
			return err
		}
		converted, err := p.converter.ConvertPush(rows, text)
		if err != nil {
			return err
		}
		if len(converted.Bad) > 0 {
			return fault.New(fault.Invalid, "%w; nothing was stored", converted.Bad[0])
		}
		if err := keep(timeline.Kept, converted.Kept); err != nil {
			return err
		}
		return keep(timeline.Filtered, converted.Filtered)
	})
	if !long { // or its buffers would outlast the turn
		messageReaders.Put(reader)
	}
	return delivery, err
}
